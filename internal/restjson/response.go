package restjson

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// maxEmptyLists bounds the text of a tensor without elements, whose shape
// costs no memory however large it is.
const maxEmptyLists = 1 << 24

// AppendResponse appends the answer to a request of the given form: an
// "outputs" object, or a "predictions" list for [Instances]. Unless the form is
// [Named], a single output goes without its name.
func AppendResponse(dst []byte, form Form, outputs map[string]*tensor.Tensor) ([]byte, error) {
	var all []*writer
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		w, err := newWriter(outputs[name])
		if err != nil {
			return nil, fmt.Errorf("write JSON: output %q: %w", name, err)
		}
		w.name, w.base64 = name, strings.HasSuffix(name, "_bytes")
		all = append(all, w)
	}
	if form != Instances {
		return append(appendRow(append(dst, `{"outputs":`...), all, 0, form == Named), '}'), nil
	}

	var rows int64
	for _, w := range all {
		if len(w.shape) == 0 || w.shape[0] != all[0].shape[0] {
			return nil, fmt.Errorf(`write JSON: output %q has shape %v, but "instances" needs every output `+
				`to have the same first dimension: send "inputs" instead`, w.name, w.shape)
		}
		rows = w.shape[0]
	}
	dst = append(dst, `{"predictions":[`...)
	for i := range rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendRow(dst, all, 1, false)
	}
	return append(dst, "]}"...), nil
}

// AppendAnswer is [AppendResponse] as in TensorFlow Serving, where a single output always loses its name.
func (r *Request) AppendAnswer(dst []byte, outputs map[string]*tensor.Tensor) ([]byte, error) {
	if r.Form == Named {
		return AppendResponse(dst, Unnamed, outputs)
	}
	return AppendResponse(dst, r.Form, outputs)
}

// appendRow appends each writer's next value at the given depth.
func appendRow(dst []byte, all []*writer, depth int, named bool) []byte {
	if len(all) == 1 && !named {
		return all[0].appendValue(dst, depth)
	}
	dst = append(dst, '{')
	for i, w := range all {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = w.appendValue(append(AppendString(dst, w.name), ':'), depth)
	}
	return append(dst, '}')
}

// AppendTensor appends t as nested lists in strict JSON: NaN and the
// infinities go in quotes.
func AppendTensor(dst []byte, t *tensor.Tensor) ([]byte, error) {
	w, err := newWriter(t)
	if err != nil {
		return nil, fmt.Errorf("write JSON: %w", err)
	}
	w.quote = `"`
	return w.appendValue(dst, 0), nil
}

// writer hands out a tensor's elements in order.
type writer struct {
	encoding
	name    string
	shape   tensor.Shape
	bytes   []byte
	strings []string
	base64  bool   // even for valid UTF-8
	quote   string // around NaN and the infinities

	pairedWith *writer // each element then goes in a list with this one's next
}

func newWriter(t *tensor.Tensor) (w *writer, err error) {
	w = &writer{shape: t.Shape()}
	if w.encoding, err = encodingOf(t.DType()); err != nil {
		return nil, err
	}
	if zero := slices.Index(w.shape, 0); zero >= 0 {
		// No depth has more lists than the last.
		if lists, err := w.shape[:zero].NumElements(); err != nil || lists > maxEmptyLists/max(zero, 1) {
			return nil, fmt.Errorf("shape %v makes too many empty lists", w.shape)
		}
	}
	switch w.kind {
	case stringKind:
		w.strings, err = tensor.Values[string](t)
		return w, err
	case narrowFloatKind:
		w.encoding = encoding{floatKind, 32}
		if t, err = tensor.Cast(t, tensor.Float32); err != nil {
			return nil, err
		}
	}
	return w, tensor.ViewBytes(t, func(data []byte) error {
		// The padding lets every element be loaded as 8 bytes.
		w.bytes = slices.Concat(data, make([]byte, 8))
		return nil
	})
}

func (w *writer) appendValue(dst []byte, depth int) []byte {
	if depth == len(w.shape) && w.pairedWith != nil {
		dst = append(w.appendElement(append(dst, '[')), ',')
		return append(w.pairedWith.appendElement(dst), ']')
	}
	if depth == len(w.shape) {
		return w.appendElement(dst)
	}
	dst = append(dst, '[')
	for i := range w.shape[depth] {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = w.appendValue(dst, depth+1)
	}
	return append(dst, ']')
}

func (w *writer) appendElement(dst []byte) []byte {
	if cap(dst)-len(dst) < 32 {
		dst = slices.Grow(dst, len(dst)+32) // doubles, where append would add a quarter
	}
	if w.kind == stringKind {
		s := w.strings[0]
		w.strings = w.strings[1:]
		if !w.base64 && utf8.ValidString(s) {
			return AppendString(dst, s)
		}
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"b64":"`...), []byte(s)), `"}`...)
	}
	spare := 64 - w.bits
	high := binary.LittleEndian.Uint64(w.bytes) << spare
	w.bytes = w.bytes[w.bits/8:]
	switch {
	case w.kind == signedKind:
		return strconv.AppendInt(dst, int64(high)>>spare, 10)
	case w.kind == unsignedKind:
		return strconv.AppendUint(dst, high>>spare, 10)
	case w.kind == boolKind:
		return strconv.AppendBool(dst, high != 0)
	case w.bits == 32:
		return w.appendFloat(dst, float64(math.Float32frombits(uint32(high>>spare))))
	}
	return w.appendFloat(dst, math.Float64frombits(high))
}

// appendFloat writes the fewest digits that read back as f. A whole number
// keeps its ".0", so that readers see a float.
func (w *writer) appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, w.quote+"NaN"+w.quote...)
	case math.IsInf(f, 1):
		return append(dst, w.quote+"Infinity"+w.quote...)
	case math.IsInf(f, -1):
		return append(dst, w.quote+"-Infinity"+w.quote...)
	case size >= 1e16 || size < 1e-4 && f != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, w.bits)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'f', -1, w.bits); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendString appends s in quotes. Whatever does not print is escaped, so the
// result is safe on a terminal. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r >= ' ' && r <= '~' || unicode.IsGraphic(r):
			dst = utf8.AppendRune(dst, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
	}
	return append(dst, '"')
}
