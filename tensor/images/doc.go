// Package images converts between Go images and batch tensors, of shape
// [batch, height, width, channels] or [batch, channels, height, width].
//
// # Feeding a model
//
// [ToBatch] resizes and normalizes images into a new tensor. [SetRow] writes one
// image into a batch that exists, so goroutines can fill a reused batch at once.
// [ParsePreprocessorConfig] gives the options that a Hugging Face model expects.
// To start from a file's bytes, package imagefiles is faster than Go's decoders.
//
// # Reading a result
//
// [FromBatch] turns a tensor back into images.
//
// # Agreement with TensorFlow
//
// Pixels are those of tf.io.decode_image followed by tf.image.resize. As there,
// alpha is dropped without blending unless four channels are asked for, 16-bit
// samples keep their high byte, and EXIF orientation is not applied. A JPEG can
// differ by a few levels, because Go's decoder rounds differently.
package images
