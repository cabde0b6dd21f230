package restjson

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// column gathers the elements of one input, and learns its shape on the way.
type column struct {
	spec *tf.Spec
	encoding
	shape   tensor.Shape // -1 until the first list at that depth has ended
	ranked  bool         // an element was seen, so shape has its full length
	count   int64        // the values given: one, or one per instance
	bytes   []byte
	strings []string
}

// start comes before the first value.
func (c *column) start() (err error) {
	c.encoding, err = encodingOf(c.spec.DType)
	return err
}

// value consumes an element or a list that lies depth lists deep.
func (c *column) value(s *scanner, depth int) error {
	if s.peek() != '[' {
		if depth != len(c.shape) {
			return s.unexpected("a list, as the other rows are")
		}
		c.ranked = true
		return c.element(s)
	}
	if depth == len(c.shape) {
		if c.ranked {
			return s.errorf("uneven rows: this is a list, and others at its depth are not")
		}
		if depth == tensor.MaxRank {
			return s.errorf("nested more than %d deep", tensor.MaxRank)
		}
		c.shape = append(c.shape, -1)
	}
	start := *s
	n, err := s.sequence(']', func() error { return c.value(s, depth+1) })
	if err != nil {
		return err
	}
	if want := c.shape[depth]; want >= 0 && want != n {
		return start.errorf("uneven rows: this one has length %d, and earlier ones %d", n, want)
	}
	c.shape[depth] = n
	return nil
}

func (c *column) element(s *scanner) error {
	if c.kind == stringKind {
		value, err := stringElement(s)
		c.strings = append(c.strings, value)
		return err
	}
	start := *s
	bits, err := c.bare(s)
	word := start.rest()[:s.pos-start.pos]
	if word == "" {
		// JavaScript and protobuf's JSON put int64 and NaN in quotes.
		if s.peek() != '"' {
			return s.unexpected("a " + c.spec.DType.String())
		}
		if word, err = s.text(); err != nil {
			return err
		}
		bits, err = c.parse(word)
	}
	if err != nil {
		return start.errorf("%.40q %w, so it is not of expected type: %v", word, err, c.spec.DType)
	}
	c.add(bits)
	return nil
}

func (c *column) add(bits uint64) {
	n := len(c.bytes)
	if cap(c.bytes)-n < 8 {
		c.bytes = slices.Grow(c.bytes, n+8) // doubles, where append would add a quarter
	}
	c.bytes = binary.LittleEndian.AppendUint64(c.bytes, bits)[:n+c.bits/8]
}

// stringElement consumes "text" or {"b64": "..."}.
func stringElement(s *scanner) (string, error) {
	if s.peek() != '{' {
		return s.text()
	}
	start := *s
	var encoded []string
	err := s.object(func(key string) error {
		if key != "b64" {
			return start.errorf(`want a string or {"b64": "..."}, found the key %.40q`, key)
		}
		value, err := s.text()
		encoded = append(encoded, value)
		return err
	})
	if err != nil {
		return "", err
	}
	if len(encoded) != 1 {
		return "", start.errorf(`want exactly one "b64" in this object`)
	}
	// TensorFlow Serving makes the padding optional; tf.io.encode_base64 writes the URL alphabet.
	alphabet := base64.RawStdEncoding
	if strings.ContainsAny(encoded[0], "-_") {
		alphabet = base64.RawURLEncoding
	}
	decoded, err := alphabet.DecodeString(strings.TrimRight(encoded[0], "=\r\n"))
	if err != nil {
		return "", start.errorf("%w", err)
	}
	return string(decoded), nil
}

// tensor returns what was gathered, under a batch dimension if batched.
func (c *column) tensor(batched bool) (*tensor.Tensor, error) {
	shape := c.shape
	if batched {
		shape = slices.Insert(shape, 0, c.count)
	}
	// An empty list hides the dimensions inside it, so the signature gives them.
	for !c.ranked && len(shape) < len(c.spec.Shape) {
		shape = append(shape, max(c.spec.Shape[len(shape)], 0))
	}
	switch c.kind {
	case stringKind:
		return tensor.FromSlice(c.strings, shape)
	case narrowFloatKind:
		wide, err := c.aligned(tensor.Float64, shape)
		if err != nil {
			return nil, err
		}
		return Fit(wide, c.spec.DType)
	}
	return c.aligned(c.spec.DType, shape)
}

// aligned moves the elements to memory that TensorFlow reads in place.
func (c *column) aligned(dt tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	t, err := tensor.Zeros(dt, shape)
	if err != nil {
		return nil, err
	}
	return t, tensor.ViewBytes(t, func(dst []byte) error {
		copy(dst, c.bytes)
		return nil
	})
}
