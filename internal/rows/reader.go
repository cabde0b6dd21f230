package rows

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const bufferSize = 64 << 10

// maxRowBytes keeps a quote that is never closed from pulling in the whole file. A test lowers it.
var maxRowBytes = 64 << 20

// batchLimit ends a batch at so many rows, or once it has so much text.
type batchLimit struct{ rows, bytes int }

// limitFor takes the length of a row for a sign of the memory that a model needs
// for it. A string is no such sign, since the model may pad it to many tokens.
func limitFor(o Options) batchLimit {
	switch {
	case o.BatchSize > 0:
		return batchLimit{o.BatchSize, 16 << 20}
	case slices.ContainsFunc(o.Inputs, func(spec tf.Spec) bool { return spec.DType == tensor.String }):
		return batchLimit{256, 256 << 10}
	}
	return batchLimit{1024, 256 << 10}
}

var (
	errLongRow = fmt.Errorf("this row is longer than %d MiB", maxRowBytes>>20)
	errNotUTF8 = errors.New(`the text is not UTF-8: save it as UTF-8, which Excel calls "CSV UTF-8"`)
)

// Format is a kind of table.
type Format int

// The formats.
const (
	CSV Format = iota
	JSONLines
)

// Options say which columns go where.
type Options struct {
	Inputs []tf.Spec
	// Columns has the columns of an input that does not go by its own name, with
	// commas between them. FIRST..LAST is a range.
	Columns      map[string]string
	Keep         []string
	DecimalComma bool
	BatchSize    int // 0 to go by the rows
}

// Batch is some rows, in order.
type Batch struct {
	Inputs tf.Tensors
	Lines  []int      // where each row starts
	Kept   [][]string // for each row, its cells of Options.Keep: text from CSV, and JSON from JSON Lines
}

// record is a row's cells, in the order of the header.
type record struct {
	line, size int
	cells      []string
}

type source interface {
	// next returns io.EOF after the last row.
	next() (record, error)
}

// Reader makes batches from a table.
type Reader struct {
	Format Format
	// Batched is false if some input has no first axis that could count rows. A
	// batch is then one row, whose cells hold whole inputs.
	Batched bool

	source  source
	inputs  []input
	kept    []int
	limit   batchLimit
	pending []record
	err     error // what follows the pending rows
}

// NewReader reads the header, or the first row of JSON Lines, and finds each input's columns.
func NewReader(text io.Reader, o Options) (*Reader, error) {
	buffered := bufio.NewReaderSize(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), bufferSize)
	head, err := buffered.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r := &Reader{Batched: true, limit: limitFor(o)}
	var h *header
	switch start := strings.Join(strings.Fields(string(head[:min(len(head), 1024)])), ""); {
	case len(bytes.TrimSpace(head)) == 0:
		return nil, errors.New("it is empty")
	case strings.HasPrefix(start, "[{"), strings.HasPrefix(start, "[["):
		return nil, errors.New("it is a JSON list, and JSON Lines has one object on each line: convert it with jq -c '.[]'")
	case strings.HasPrefix(start, "```"):
		return nil, errors.New("line 1 is a Markdown code fence: delete it, and the one at the end")
	case strings.HasPrefix(start, "{"), strings.HasPrefix(start, "//"):
		r.Format = JSONLines
		r.source, h, err = openJSONLines(buffered, o.Inputs)
	default:
		r.source, h, err = openCSV(buffered, head)
	}
	if err != nil {
		return nil, err
	}
	if err := r.findColumns(h, o); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) findColumns(h *header, o Options) error {
	for _, name := range o.Keep {
		column, err := h.mustFind(name)
		if err != nil {
			return err
		}
		r.kept = append(r.kept, column)
	}
	for _, spec := range o.Inputs {
		columns, err := h.columnsOf(spec, o.Columns[spec.Name])
		if err != nil {
			return err
		}
		if columns == nil {
			continue
		}
		names := lists.Map(columns, func(column int) string { return h.names[column] })
		r.inputs = append(r.inputs, input{spec, columns, names, r.Format, o.DecimalComma})
		if !spec.AnyRank && (len(spec.Shape) == 0 || spec.Shape[0] != -1) {
			r.limit.rows = 1
			r.Batched = r.Batched && len(spec.Shape) > 0 && spec.Shape[0] == 1
		}
	}
	if len(r.inputs) == 0 {
		return errors.New("no column feeds an input")
	}
	return nil
}

// Next returns the next batch, or io.EOF. A bad row is an error that gives its
// line, once the rows before it have been returned.
func (r *Reader) Next() (*Batch, error) {
	r.fill()
	if len(r.pending) == 0 {
		return nil, r.err
	}
	// A row that does not fit, perhaps only by its shape, gets to start a batch of its own.
	for n := len(r.pending); ; {
		batch, good, err := r.batchOf(r.pending[:n])
		switch {
		case err == nil:
			r.pending = r.pending[n:]
			return batch, nil
		case good == 0:
			return nil, fmt.Errorf("line %d, %w", r.pending[0].line, err)
		}
		n = good
	}
}

func (r *Reader) fill() {
	size := 0
	for _, row := range r.pending {
		size += row.size
	}
	for r.err == nil && len(r.pending) < r.limit.rows && size < r.limit.bytes {
		var row record
		if row, r.err = r.source.next(); r.err == nil {
			r.pending, size = append(r.pending, row), size+row.size
		}
	}
}

// batchOf returns, with an error, how many rows are worth another try.
func (r *Reader) batchOf(records []record) (_ *Batch, good int, err error) {
	batch := &Batch{Inputs: make(tf.Tensors, len(r.inputs))}
	for i := range r.inputs {
		in := &r.inputs[i]
		t, good, err := in.tensor(records, r.Batched)
		if err != nil {
			return nil, good, err
		}
		if t != nil {
			batch.Inputs[in.spec.Name] = t
		}
	}
	for i, row := range records {
		kept := lists.Map(r.kept, func(column int) string { return row.cells[column] })
		for _, cell := range kept {
			if err := r.checkKept(cell); err != nil {
				return nil, i, fmt.Errorf("value %.40q: %w", cell, err)
			}
		}
		batch.Lines, batch.Kept = append(batch.Lines, row.line), append(batch.Kept, kept)
	}
	return batch, 0, nil
}

// notNumbers makes strict JSON of what Python writes.
var notNumbers = strings.NewReplacer("NaN", "0", "Infinity", "0")

func (r *Reader) checkKept(cell string) error {
	switch {
	case !utf8.ValidString(cell):
		return errNotUTF8
	case r.Format == JSONLines && cell != "" && !json.Valid([]byte(notNumbers.Replace(cell))):
		return errors.New("it is not JSON")
	}
	return nil
}
