// Package tensormap holds tensors by key, as tensorflow::TensorMap does. It needs
// no TensorFlow.
//
// # Building and reading a map
//
// [New] makes an empty [Map], and [FromMap] one from a Go map. For the common case
// of string keys, use [Map.Set], [Map.Get], [Map.Delete] and [Map.Named]. For
// keys of any dtype and shape, use [Map.Insert], [Map.Lookup], [Map.Has],
// [Map.Erase] and [Map.All]. Entries keep their insertion order.
//
// # Passing it to a graph
//
// A *Map is a [variant.Value]. Feed the tensor that [variant.Encode] returns, and
// read a fetched one with [variant.Decode]. TensorFlow returns entries in no fixed
// order; [Map.Sort] gives them one.
//
// # Storing and sending it
//
// [Map.MarshalBinary] and [Map.UnmarshalBinary] store any map, as a TensorProto
// that TensorFlow parses.
//
// The flat form holds string keys and fixed-width values, and is read without a
// copy. [AppendFlat] and [WriteFlat] write it. [ParseFlat] reads it from Go
// memory, [AdoptFlat] from memory that must be released, and [OpenFlat] from a file.
//
// # Who owns the tensors
//
// A map borrows what you insert, never closes it, and needs no Close itself. A
// map from [AdoptFlat], [OpenFlat] or a queue owns its tensors: [Map.Get] lends
// them, [Map.Close] closes them all, and a [Map.Clone] outlives it.
package tensormap
