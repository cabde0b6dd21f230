package restjson

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// These are for tables, whose values come and go one at a time. Their text is
// valid UTF-8, and their errors leave it to the caller to say where they arose.

func scanText(text string) scanner {
	return scanner{data: unsafe.Slice(unsafe.StringData(text), len(text))}
}

// finish checks that the text has ended, and drops the position from an error.
func (s *scanner) finish(err error) error {
	if s.peek(); err == nil && s.pos < len(s.data) {
		err = s.unexpected("nothing more")
	}
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

// Members shows each key of an object, with the text of its value, which is not
// yet checked. Both may share the object's text.
func Members(object string, member func(key, value string)) error {
	s := scanText(object)
	if s.peek() != '{' {
		return s.finish(s.unexpected("an object"))
	}
	return s.finish(s.object(func(key string) error {
		start := s.pos
		if err := s.skip(); err != nil {
			return err
		}
		member(key, object[start:s.pos])
		return nil
	}))
}

// Column gathers values of one shape for an input.
type Column struct{ column }

// NewColumn returns an empty column, or [ErrDType].
func NewColumn(spec tf.Spec) (*Column, error) {
	c := &Column{column{spec: &spec}}
	return c, c.start()
}

// Append adds a value. After an error the column is as it was.
func (c *Column) Append(value string) error {
	before, s := c.column, scanText(value)
	if err := s.finish(c.value(&s, 0)); err != nil {
		c.column = before
		return err
	}
	c.count++
	return nil
}

// AppendText adds a string as it is, to a column that gets nothing else.
func (c *Column) AppendText(text string) {
	c.strings, c.ranked = append(c.strings, text), true
	c.count++
}

// Tensor returns the values, along its first axis.
func (c *Column) Tensor() (*tensor.Tensor, error) { return c.tensor(true) }

// RowWriter writes an output as [AppendResponse] does, but a row at a time.
type RowWriter struct{ w *writer }

// NewRowWriter takes a tensor that has at least one axis.
func NewRowWriter(name string, t *tensor.Tensor) (RowWriter, error) {
	w, err := newWriter(t)
	if err != nil {
		return RowWriter{}, fmt.Errorf("output %q: %w", name, err)
	}
	w.base64 = strings.HasSuffix(name, "_bytes")
	return RowWriter{w}, nil
}

// AppendNext appends the next row.
func (r RowWriter) AppendNext(dst []byte) []byte { return r.w.appendValue(dst, 1) }
