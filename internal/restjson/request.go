package restjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

var (
	// ErrTooLarge reports a request past the limit given to [Read].
	ErrTooLarge = errors.New("the request is too large")
	// ErrDType reports a tensor that the format cannot hold, such as a complex or variant one.
	ErrDType = errors.New("JSON has no form for this dtype")
)

// maxNesting allows the highest rank, inside an object of inputs, around a b64 object.
const maxNesting = tensor.MaxRank + 2

// Form is the layout of a request, which its response follows.
type Form int

// The forms.
const (
	Named     Form = iota // {"inputs": {"x": [...]}}
	Unnamed               // {"inputs": [...]}, for a signature with one input
	Instances             // {"instances": [...]}, one item for each row of the batch
)

// Request is a predict request whose tensors are not yet decoded.
type Request struct {
	// Signature is the request's signature_name, or empty.
	Signature string
	Form      Form
	// IgnoreExtra makes [Request.Tensors] pass over what TensorFlow Serving does:
	// unknown keys beside "inputs" or "instances", and unknown names under "inputs".
	IgnoreExtra bool

	values     scanner // at the value of "inputs" or "instances", and ending with it
	unknownKey error   // about the first
}

// Read is [Parse] for a request of at most maxBytes.
func Read(r io.Reader, maxBytes int64) (*Request, error) {
	limited := &io.LimitedReader{R: r, N: max(maxBytes, maxBytes+1)}
	data, err := io.ReadAll(limited)
	switch {
	case err != nil:
		return nil, readError(err)
	case limited.N <= 0:
		return nil, readError(fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, maxBytes))
	}
	return Parse(data)
}

// Parse reads a predict request. The text is UTF-8, or UTF-16 with a byte order
// mark. It must not change while the Request is in use; the tensors share nothing with it.
func Parse(data []byte) (*Request, error) {
	r := &Request{}
	if err := parseEnvelope(data, `{"inputs": ...} or {"instances": [...]}`, &r.Signature, r.member); err != nil {
		return nil, readError(err)
	}
	if r.values.data == nil {
		return nil, readError(cmp.Or(r.unknownKey, errors.New(`the request has neither "inputs" nor "instances"`)))
	}
	return r, nil
}

func readError(err error) error { return fmt.Errorf("read JSON: %w", err) }

// parseEnvelope reads a request's outer object. member consumes the value of each
// key but the signature's.
func parseEnvelope(data []byte, want string, signature *string, member func(s *scanner, key string) error) (err error) {
	if len(data) > 0 && data[0] >= utf8.RuneSelf { // the transform copies, even with nothing to do
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return err
		}
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return errors.New(`the text is not UTF-8: save it as UTF-8, and send raw bytes as {"b64": "..."}`)
	}
	s := &scanner{data: data}
	if s.peek() != '{' {
		return s.unexpected(want)
	}
	err = s.object(func(key string) (err error) {
		switch {
		case key != "signature_name":
			return member(s, key)
		case *signature != "":
			return s.errorf(`"signature_name" is given twice`)
		case s.peek() != '"':
			return s.errorf("the 'signature_name' key must be a string value. It is %q", s.excerpt())
		}
		*signature, err = s.text()
		return err
	})
	switch {
	case err != nil:
		return err
	case s.peek() == '{':
		return s.errorf(`a second request starts here: put several rows in one list`)
	case s.pos < len(data):
		return s.unexpected("nothing after the request")
	}
	return nil
}

func (r *Request) member(s *scanner, key string) error {
	switch {
	case key != "inputs" && key != "instances":
		if r.unknownKey == nil {
			r.unknownKey = s.errorf(`unknown key %.40q: a request has "inputs" or "instances", and may have "signature_name"`, key)
		}
		return s.skip()
	case r.values.data != nil:
		return s.errorf(`a request has only one "inputs" or "instances"`)
	case key == "instances" && s.peek() != '[':
		return s.unexpected("a list of instances")
	case key == "instances":
		r.Form = Instances
	case s.peek() != '{' || startsB64(*s):
		r.Form = Unnamed
	}
	start := s.pos
	err := s.skip()
	r.values = scanner{data: s.data[:s.pos], pos: start}
	return err
}

// startsB64 reports whether {"b64": "..."} is next, and not an object of inputs.
func startsB64(s scanner) bool {
	if !s.accept('{') || s.peek() != '"' {
		return false
	}
	key, _, _ := s.quoted()
	return string(key) == `"b64"` && s.accept(':') && s.peek() == '"'
}

// MaxBytes bounds the size of what [Request.Tensors] would return, apart from the
// text of strings. It decodes nothing, so a server can refuse a request first.
func (r *Request) MaxBytes(inputs []tf.Spec) int64 {
	const stringHeader = 16
	widest := 0
	for _, in := range inputs {
		widest = max(widest, cmp.Or(in.DType.Size(), stringHeader))
	}
	return int64(widest) * int64(1+bytes.Count(r.values.data[r.values.pos:], comma))
}

// Tensors decodes the request for a signature with these inputs. It refuses
// unknown names, and leaves missing ones and shapes for the call to check.
func (r *Request) Tensors(inputs []tf.Spec) (tf.Tensors, error) {
	if r.unknownKey != nil && !r.IgnoreExtra {
		return nil, readError(r.unknownKey)
	}
	d := newDecoder(r.values, inputs)
	d.batched, d.ignoreExtra = r.Form == Instances, r.IgnoreExtra && r.Form == Named
	tensors, err := d.decode()
	if err != nil {
		return nil, readError(err)
	}
	return tensors, nil
}
