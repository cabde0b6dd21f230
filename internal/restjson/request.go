package restjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensorbridge/tensorbridge/tensor"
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

// Spec is what a signature expects of one input.
type Spec struct {
	DType tensor.DType
	// Shape completes the shape of an empty list. It is not checked, and may be nil.
	Shape tensor.Shape
}

// Request is a predict request whose tensors are not yet decoded.
type Request struct {
	// Signature is the request's signature_name, or empty.
	Signature string
	Form      Form

	values scanner // at the value of "inputs" or "instances"
}

// Read reads a request of at most maxBytes. The text is UTF-8, or UTF-16 with
// a byte order mark.
func Read(r io.Reader, maxBytes int64) (*Request, error) {
	req, err := read(r, maxBytes)
	if err != nil {
		return nil, fmt.Errorf("read JSON: %w", err)
	}
	return req, nil
}

func read(r io.Reader, maxBytes int64) (*Request, error) {
	limited := &io.LimitedReader{R: r, N: maxBytes + 1}
	data, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	switch {
	case err != nil:
		return nil, err
	case limited.N <= 0:
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, maxBytes)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New(`the text is not UTF-8: save it as UTF-8, and send raw bytes as {"b64": "..."}`)
	}

	s := &scanner{data: data}
	if s.peek() != '{' {
		return nil, s.unexpected(`{"inputs": ...} or {"instances": [...]}`)
	}
	req := &Request{}
	if err := s.object(func(key string) error { return req.member(s, key) }); err != nil {
		return nil, err
	}
	if s.peek() == '{' {
		return nil, s.errorf(`a second request starts here: put several rows in one "instances" list`)
	}
	if s.pos < len(data) {
		return nil, s.unexpected("nothing after the request")
	}
	if req.values.data == nil {
		return nil, errors.New(`the request has neither "inputs" nor "instances"`)
	}
	return req, nil
}

// member consumes the value of one key of the envelope.
func (r *Request) member(s *scanner, key string) (err error) {
	switch {
	case key == "signature_name" && r.Signature == "":
		r.Signature, err = s.text()
		return err
	case key == "signature_name":
		return s.errorf(`"signature_name" is given twice`)
	case key != "inputs" && key != "instances":
		return s.errorf(`unknown key %.40q: a request has "inputs" or "instances", and may have "signature_name"`, key)
	case r.values.data != nil:
		return s.errorf(`a request has only one "inputs" or "instances"`)
	case key == "instances" && s.peek() != '[':
		return s.unexpected("a list of instances")
	case key == "instances":
		r.Form = Instances
	case s.peek() != '{' || startsB64(*s):
		r.Form = Unnamed
	}
	r.values = *s
	return s.skip()
}

// startsB64 reports whether {"b64": "..."} is next, and not an object of inputs.
func startsB64(s scanner) bool {
	if !s.accept('{') || s.peek() != '"' {
		return false
	}
	key, _, _ := s.quoted()
	return string(key) == `"b64"` && s.accept(':') && s.peek() == '"'
}

// Tensors decodes the inputs, given the signature's inputs by name. It refuses
// unknown names, and leaves missing ones and shapes for the call to check.
func (r *Request) Tensors(specs map[string]Spec) (map[string]*tensor.Tensor, error) {
	d := &decoder{scanner: r.values, specs: specs, columns: map[string]*column{}}
	tensors, err := d.decode(r.Form == Instances)
	if err != nil {
		return nil, fmt.Errorf("read JSON: %w", err)
	}
	return tensors, nil
}

const missingFromSome = "input %q is in some instances and not in others"

// decoder reads rows: each instance is one, and "inputs" is a single one.
type decoder struct {
	scanner
	specs   map[string]Spec
	columns map[string]*column
	rows    int64 // the rows finished
}

func (d *decoder) decode(batched bool) (_ map[string]*tensor.Tensor, err error) {
	if err := d.allRows(batched); err != nil {
		return nil, err
	}
	tensors := make(map[string]*tensor.Tensor, len(d.columns))
	for name, c := range d.columns {
		if tensors[name], err = c.tensor(batched); err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	return tensors, nil
}

func (d *decoder) allRows(batched bool) error {
	if !batched {
		return d.row()
	}
	if _, err := d.sequence(']', d.row); err != nil {
		return err
	}
	if d.rows == 0 {
		return errors.New(`"instances" is empty`)
	}
	return nil
}

func (d *decoder) row() error {
	d.peek()
	start := d.scanner
	var err error
	if _, isInput := d.specs["b64"]; d.peek() == '{' && (isInput || !startsB64(start)) {
		err = d.object(d.input)
	} else {
		err = d.onlyInput()
	}
	if err != nil {
		return err
	}
	d.rows++
	for name, c := range d.columns {
		if c.count != d.rows {
			return start.errorf(missingFromSome, name)
		}
	}
	return nil
}

func (d *decoder) onlyInput() error {
	if len(d.specs) == 1 {
		for name := range d.specs {
			return d.input(name)
		}
	}
	return d.unexpected(fmt.Sprintf("an object with the inputs %q", d.names()))
}

func (d *decoder) names() []string { return slices.Sorted(maps.Keys(d.specs)) }

// input consumes this row's value of one input.
func (d *decoder) input(name string) error {
	c := d.columns[name]
	if c == nil {
		spec, ok := d.specs[name]
		if !ok {
			return d.errorf("unknown input %.40q: the inputs are %q", name, d.names())
		}
		if d.rows > 0 {
			return d.errorf(missingFromSome, name)
		}
		encoding, err := encodingOf(spec.DType)
		if err != nil {
			return fmt.Errorf("input %q: %w", name, err)
		}
		c = &column{spec: spec, encoding: encoding}
		d.columns[name] = c
	}
	if c.count > d.rows {
		return d.errorf("input %q is given twice", name)
	}
	c.count++
	if err := c.value(&d.scanner, 0); err != nil {
		return fmt.Errorf("input %q: %w", name, err)
	}
	return nil
}
