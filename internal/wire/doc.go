// Package wire holds the parts of TensorFlow's protobuf forms that both a
// TensorProto and a variant's metadata use.
package wire
