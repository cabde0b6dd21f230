// Package restjson reads and answers the predict requests of TensorFlow Serving's
// REST API, for handlers of your own. It is the codec of package serving.
//
// The text of a number does not say its dtype, so a request is read in two steps.
// [Read] finds the signature's name, and [Request.Tensors] takes that signature's inputs.
// Every error of the two is the sender's fault, unless it is the io.Reader's own.
package restjson

import (
	"io"

	codec "github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tf"
)

// ErrTooLarge reports a request past the limit given to [Read].
var ErrTooLarge = codec.ErrTooLarge

// Request is {"instances": [...]} or {"inputs": ...}, with its tensors not yet decoded.
type Request struct {
	// Signature is the request's signature_name, or empty.
	Signature string

	parsed codec.Request
}

// Read reads a request of at most maxBytes.
func Read(r io.Reader, maxBytes int64) (*Request, error) {
	parsed, err := codec.Read(r, maxBytes)
	if err != nil {
		return nil, err
	}
	parsed.IgnoreExtra = true
	return &Request{Signature: parsed.Signature, parsed: *parsed}, nil
}

// Tensors decodes the request for a signature with these inputs. As TensorFlow Serving
// does, it passes over unknown names under "inputs", and refuses them under "instances".
// It leaves missing names, and shapes, for the call to check.
func (r *Request) Tensors(inputs []tf.Spec) (tf.Tensors, error) { return r.parsed.Tensors(inputs) }

// AppendResponse appends {"predictions": [...]} for a request of instances, and otherwise
// {"outputs": ...}. A single output goes without its name. JSON cannot hold a complex or variant one.
func (r *Request) AppendResponse(dst []byte, outputs tf.Tensors) ([]byte, error) {
	return r.parsed.AppendAnswer(dst, outputs)
}
