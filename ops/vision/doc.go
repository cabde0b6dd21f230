// Package vision adds image operations to a [tf.Builder]. A function that has the
// name of one in Python's tf.image gives the same result.
//
// An image is [height, width, channels], and a batch is [batch, height, width,
// channels]. Functions take either, unless they say otherwise, and return the
// same kind. The rank must be known while building, and the sizes need not be. As
// in package ops, a tensor is a [tf.Output] or a constant.
//
// Integer samples run up to their dtype's largest value, and floats from 0 to 1.
// [ConvertImageDType] goes between them.
//
// A function's own operations go under a scope of its name, and the one that it
// returns takes the name from [tf.Builder.Named]. [tf.Builder.Build] reports mistakes.
package vision
