// Package cbridge is the one place where tensorbridge touches C. It finds and
// opens libtensorflow, makes TF_Tensors and makes the calls. It checks little
// and decides nothing: programs should use package tf.
//
// It is not a stable API. Any release may change or remove any name in it.
//
// # Opening the library
//
// [Load] opens the library with dlopen, so building needs no headers and no
// linker flags. Everything else in this package needs a successful Load first.
//
// # Running
//
// A [Frame] carries the feeds and results of one TF_SessionRun.
//
// # Lifetimes
//
// A [Graph], [Session], [Tensor], [Context] or [Handle] belongs to whoever made
// it, who calls its Delete once, when nothing else is using it. [Live] counts
// what has not been deleted.
//
// Go memory reaches TensorFlow only as a loan from a Frame. The Frame pins it
// and passes it to TF_NewTensor with a deleter, written in C, that counts the
// loan down. [Frame.Finish] nearly always finds the count at rest and unpins
// at once. If TensorFlow still holds a feed, the Frame stays pinned, and the
// last deleter calls back into Go to end the loan.
package cbridge
