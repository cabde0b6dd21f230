// Package tensormap holds tensors by key, as tensorflow::TensorMap does.
package tensormap
