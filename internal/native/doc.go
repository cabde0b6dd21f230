// Package native owns what lives inside TensorFlow: sessions, devices, and the
// tensors that stay there. It converts between those tensors and Go's.
package native
