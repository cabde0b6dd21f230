// Package tfgocompat moves tensors and graphs between tensorbridge and tfgo
// (github.com/galeone/tfgo), so that a program can use both, or move over one
// call at a time.
//
// # Tensors
//
// [FromTensor] and [ToTensor] copy a tensor of any dtype that tfgo has a name
// for, even those that its own NewTensor and Value cannot handle.
//
// # Graphs
//
// [FromScope] takes a graph built with tfgo's fluent API or its image package,
// for [tf.NewSession] to run.
//
// # Building
//
// tfgo links TensorFlow at build time, which is why this package is a module of
// its own. Source scripts/tfgo-env.sh for the flags. tensorbridge then uses the
// copy that tfgo linked.
package tfgocompat
