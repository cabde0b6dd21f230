// Package ops has a function for each of TensorFlow's ops, which adds it to a
// [tf.Builder]:
//
//	scores := ops.MatMul(b, x, w, ops.MatMulTransposeB(true))
//	best, which := ops.TopKV2(b, ops.Relu(b, scores), 2)
//
// As in TensorFlow's own Go binding, a function takes the op's inputs, then its
// required attributes, then options for the others. It returns one result for
// each output, or the operation itself if there is none. Attributes that follow
// from the inputs are inferred.
//
// An input is a [tf.Output] or a constant, as in [tf.Builder.Op]. A list of
// inputs is a []tf.Output, a []any that mixes in constants, or nil for none. An
// attribute that is a function takes the name that [tf.Builder.Function] returned.
//
// No function returns an error: [tf.Builder.Build] reports every mistake, with
// its line. An op that is newer than the loaded library is such a mistake.
package ops

//go:generate go run ./internal/generate
