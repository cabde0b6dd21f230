package rows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Layout describes the rows to write.
type Layout struct {
	Format   Format
	Keep     []string
	KeptFrom Format    // of the table that the kept cells are from
	Outputs  []tf.Spec // whose first axis counts rows
}

// Writer writes a row for each row of a batch: the kept cells, then the outputs.
type Writer struct {
	Layout
	to   io.Writer
	text []byte // for reuse, and at first a CSV's header
}

// NewWriter writes nothing yet, so that a job which fails at once leaves no output.
func NewWriter(to io.Writer, l Layout) (*Writer, error) {
	w := &Writer{Layout: l, to: to}
	names := slices.Clone(l.Keep)
	for _, spec := range l.Outputs {
		if slices.Contains(l.Keep, spec.Name) {
			return nil, fmt.Errorf("%q names both a kept column and an output", spec.Name)
		}
		cells, fixed := cellsOf(spec)
		if !fixed || cells == 1 {
			names = append(names, spec.Name)
			continue
		}
		for i := range cells {
			names = append(names, elementName(spec.Name, i))
		}
	}
	if l.Format == CSV {
		for _, name := range names {
			w.text = append(appendText(w.text, name), ',')
		}
		w.endRow("\n")
	}
	return w, nil
}

// cellsOf returns how many cells of a CSV's row an output fills. Unless its shape
// is fixed, that is one, which holds JSON.
func cellsOf(spec tf.Spec) (cells int, fixed bool) {
	if len(spec.Shape) == 0 {
		return 1, false
	}
	if n, err := spec.Shape[1:].NumElements(); err == nil && n > 0 {
		return n, true
	}
	return 1, false
}

// endRow replaces the comma after the last cell.
func (w *Writer) endRow(end string) { w.text = append(w.text[:max(len(w.text)-1, 0)], end...) }

// Write takes outputs that have as many rows as kept does.
func (w *Writer) Write(kept [][]string, outputs tf.Tensors) error {
	appendCells := make([]func([]byte) []byte, len(w.Outputs))
	for i, spec := range w.Outputs {
		var err error
		if appendCells[i], err = w.cells(spec, outputs[spec.Name], len(kept)); err != nil {
			return err
		}
	}
	start, end := "", "\n"
	if w.Format == JSONLines {
		start, end = "{", "}\n"
	}
	for _, row := range kept {
		w.text = append(w.text, start...)
		for i, cell := range row {
			w.text = append(w.appendKept(w.text, w.Keep[i], cell), ',')
		}
		for _, appendNext := range appendCells {
			w.text = appendNext(w.text)
		}
		w.endRow(end)
	}
	return w.Flush()
}

// Flush writes the header of a table that has no rows.
func (w *Writer) Flush() error {
	if len(w.text) == 0 {
		return nil
	}
	_, err := w.to.Write(w.text)
	w.text = w.text[:0]
	return err
}

// cells returns a function that appends an output's next row, with a comma after each cell.
func (w *Writer) cells(spec tf.Spec, t *tensor.Tensor, rows int) (func([]byte) []byte, error) {
	cells, fixed := cellsOf(spec)
	if w.Format == CSV && fixed {
		flat, err := t.Reshape(tensor.Shape{int64(rows * cells)})
		if err != nil {
			return nil, fmt.Errorf("output %q has shape %v, and the header has %d columns for it", spec.Name, t.Shape(), cells)
		}
		t = flat
	}
	values, err := restjson.NewRowWriter(spec.Name, t)
	if err != nil {
		return nil, err
	}
	if w.Format == JSONLines {
		key := append(restjson.AppendString(nil, spec.Name), ':')
		return func(dst []byte) []byte { return append(values.AppendNext(append(dst, key...)), ',') }, nil
	}
	plain := t.DType() != tensor.String && len(t.Shape()) == 1
	return func(dst []byte) []byte {
		for range cells {
			start := len(dst)
			if dst = values.AppendNext(dst); !plain {
				dst = appendJSONAsText(dst[:start], string(dst[start:]))
			}
			dst = append(dst, ',')
		}
		return dst
	}, nil
}

func (w *Writer) appendKept(dst []byte, name, cell string) []byte {
	switch {
	case w.Format == CSV && w.KeptFrom == CSV:
		return appendText(dst, cell)
	case w.Format == CSV:
		return appendJSONAsText(dst, cell)
	}
	dst = append(restjson.AppendString(dst, name), ':')
	if w.KeptFrom == CSV {
		return restjson.AppendString(dst, cell)
	}
	return append(dst, cmp.Or(cell, "null")...)
}

// appendJSONAsText takes a string out of its quotes, and leaves other values as they are.
func appendJSONAsText(dst []byte, value string) []byte {
	switch {
	case value == "null":
		value = ""
	case !strings.HasPrefix(value, `"`):
	case strings.Contains(value, `\`):
		_ = json.Unmarshal([]byte(value), &value) // it is valid
	default:
		value = value[1 : len(value)-1]
	}
	return appendText(dst, value)
}

var signedNumber = regexp.MustCompile(`^[+-]\d+([.,]\d+)?([eE][+-]?\d+)?$`)

// appendText appends a CSV's cell. An apostrophe keeps a spreadsheet from taking
// it for a formula, and quotes keep it whole where the separator is another.
func appendText(dst []byte, text string) []byte {
	trimmed := strings.TrimSpace(text)
	padded := len(trimmed) < len(text)
	if trimmed != "" && strings.IndexByte("=+-@", trimmed[0]) >= 0 && !signedNumber.MatchString(text) {
		text = "'" + text
	}
	if text != "" && !padded && !strings.ContainsAny(text, ",;\t\"\r\n") {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}
