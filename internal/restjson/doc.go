// Package restjson is the one codec for the JSON of TensorFlow Serving's REST API.
// The server and the command use it, and package serving/restjson is its public face.
//
// [Read] and [Parse] check the envelope and find the signature's name. The text of
// a number does not say its dtype, so [Request.Tensors] then takes the signature's
// inputs. Numbers go from text to that dtype directly, which keeps int64 exact.
// [ParseExamples] and [AppendResults] are for classify and regress.
//
// The format has bare NaN, Infinity and -Infinity, which JSON libraries
// refuse. That is why this package has a scanner of its own.
package restjson
