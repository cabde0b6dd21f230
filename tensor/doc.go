// Package tensor holds the values that TensorFlow graphs take and return. It is
// pure Go, and needs no TensorFlow.
//
// # Making a tensor
//
// [Make] gives a tensor and a slice to fill, and is the fastest way to feed a
// model. [Vector] and [FromSlice] share a slice that you have. [Scalar], [Of] and
// [FromByteStrings] copy. [Zeros] takes a dtype that is known only at run time.
//
// # Reading one
//
// [Values] returns a flat slice that is safe to keep, and [Tensor.Nested] returns
// nested ones. [View] and [ViewBytes] lend the tensor's own memory to a callback.
// [Equal] compares, and [Tensor.String] prints.
//
// # Changing shape or dtype
//
// [Tensor.Reshape] and [Tensor.Slice] share storage. [Stack], [Concat],
// [Tensor.Clone] and [Cast] copy. [Round] makes one half, bfloat16 or float8.
//
// # Ownership
//
// A tensor lives on the Go heap and needs no Close, unless its memory is foreign:
// given to [FromBuffer] with a release, taken from an [Allocator], or
// TensorFlow's. Foreign memory is released when every tensor that shares it is
// closed or collected. Use after Close is an error, never a crash.
//
// # Reusing storage
//
// [Allocate] takes storage from a [Pool] or an Allocator of your own.
// [Tensor.Resize] reuses storage up to [Tensor.Capacity]. See also
// [Tensor.Share], [Tensor.SharesStorage] and [Tensor.Clear].
//
// # Other formats
//
// [MarshalProto] and [UnmarshalProto] write and read TensorProto. The subpackages
// convert NumPy files (npy), images (images), gonum matrices (matrices) and
// tf.Example (tfexample).
package tensor
