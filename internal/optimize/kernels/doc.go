// Package kernels turns a graph's fused ops into TensorFlow's own, in each of the
// ways that the library can run them.
package kernels
