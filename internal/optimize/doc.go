// Package optimize rewrites a model's signatures to run faster, checks each against
// the graph as saved, and keeps what is both right and faster.
//
// Package ir holds the graph, passes rewrites it, and kernels chooses its ops. All
// trials run in sessions of their own, so that the model's keeps only the result.
package optimize
