// Package variant turns Go values into the elements of DT_VARIANT tensors, and
// back. It needs no TensorFlow.
//
// # Feeding and fetching
//
// [Encode] makes a scalar variant tensor from a [Value], to be fed like any other
// tensor. [Decode] reads a fetched one into a Value of a type that you know.
// [EncodeAll] and [DecodeAll] do the same for variant tensors of any shape.
//
// # TensorFlow's types
//
// [List] is tensorflow::TensorList and [Optional] is tensorflow::data::Optional.
// Map, in package tensormap, is tensorflow::TensorMap. To nest them, encode the
// inner value and use that tensor as an element of the outer one.
//
// # Your own types, and unknown ones
//
// Implement [Value] for a type that your op library registers. After [Register],
// [DecodeAny] and [DecodeAll] find it by its type name. They return a type that
// nobody registered as [Raw], which encodes back unchanged.
//
// # Untrusted variants
//
// TensorFlow crashes on some malformed variants and silently shortens others.
// [Check] refuses them. Package tf calls it on every variant that is fed.
package variant
