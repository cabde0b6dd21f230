// Package restjson reads and writes the JSON of TensorFlow Serving's REST API.
// Package serving and the tensorbridge command use it, and so can your own handlers.
//
// # Reading a request
//
// [Read] and [Parse] check the envelope and find the signature's name. The text of
// a number does not say its dtype, so [Request.Tensors] then takes the signature's
// inputs. Numbers go from text to that dtype directly, which keeps int64 exact.
// Every error of these is the sender's fault, unless it is the reader's own.
//
// # Writing a response
//
// [AppendResponse] answers in the form that the request had. [AppendTensor]
// and [AppendString] write single values.
//
// # Classify and regress
//
// [ParseExamples] and [AppendResults] do the same for those two calls.
//
// The format has bare NaN, Infinity and -Infinity, which JSON libraries
// refuse. That is why this package has a scanner of its own.
package restjson
