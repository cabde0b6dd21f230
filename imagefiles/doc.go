// Package imagefiles turns the bytes of image files into a batch. It decodes them
// in TensorFlow, which is several times faster than Go's decoders, and then
// follows [images.Options].
//
// It reads JPEG, PNG, GIF and BMP, and with TensorFlow 2.21 WebP and, if allowed,
// JPEG XL. The pixels are those of tf.io.decode_image, and of an animation its
// first frame's. Unlike there, a photo is turned upright by its EXIF orientation.
//
// Each file's header is checked in Go first, and one that claims
// more than the options' MaxPixels never reaches a decoder.
package imagefiles
