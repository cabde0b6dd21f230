// Package restjson reads and writes the JSON of TensorFlow Serving's predict call.
//
// # Reading a request
//
// [Read] checks the envelope and finds the signature's name. The text of a
// number does not say its dtype, so [Request.Tensors] then takes what the
// signature expects. Numbers go from text to that dtype directly, which keeps
// int64 exact. Every error of the two is the sender's fault, unless it is the
// reader's own.
//
// # Writing a response
//
// [AppendResponse] answers in the form that the request had. [AppendTensor]
// and [AppendString] write single values.
//
// The format has bare NaN, Infinity and -Infinity, which JSON libraries
// refuse. That is why this package has a scanner of its own.
package restjson
