// Package tfgraph holds TensorFlow's own copy of a graph. It imports GraphDefs,
// adds nodes and reads inferred shapes, and refuses what would crash TensorFlow.
package tfgraph
