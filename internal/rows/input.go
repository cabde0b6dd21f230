package rows

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// ErrDecimalComma reports a number that has a comma in it.
var ErrDecimalComma = errors.New("a comma in a number could mark decimals or thousands")

// input turns the cells of some columns into a tensor.
type input struct {
	spec         tf.Spec
	columns      []int
	names        []string // of those columns
	format       Format
	decimalComma bool
}

// tensor returns nil for a default value and, with an error, how many rows are worth another try.
func (in *input) tensor(records []record, batched bool) (_ *tensor.Tensor, good int, err error) {
	if in.isLeftOut(records[0]) {
		if i := slices.IndexFunc(records, func(row record) bool { return !in.isLeftOut(row) }); i >= 0 {
			return nil, i, errors.New("this row has a value, unlike those before")
		}
		return nil, 0, nil
	}
	values, err := restjson.NewColumn(in.spec)
	if err != nil {
		return nil, 0, fmt.Errorf("input %q: %w", in.spec.Name, err)
	}
	for i, row := range records {
		for j, column := range in.columns {
			if err := in.append(values, row.cells[column], batched); err != nil {
				return nil, i, fmt.Errorf("column %q: %w", in.names[j], err)
			}
		}
	}
	t, err := values.Tensor()
	if err == nil {
		t, err = t.Reshape(in.shapeFor(len(records), t.Shape()[1:], batched))
	}
	if err != nil {
		return nil, len(records) / 2, fmt.Errorf("input %q: %w", in.spec.Name, err)
	}
	return t, 0, nil
}

func (in *input) isLeftOut(row record) bool {
	cell := row.cells[in.columns[0]]
	return in.spec.Optional && len(in.columns) == 1 && cell == "" && (in.format == JSONLines || in.spec.DType != tensor.String)
}

// rowShape is what the input says of one row.
func (in *input) rowShape(batched bool) tensor.Shape {
	if batched && len(in.spec.Shape) > 0 {
		return in.spec.Shape[1:]
	}
	return in.spec.Shape
}

// shapeFor lets a flat row fill a fixed shape: one number feeds [-1,1], and 784 feed [-1,28,28].
func (in *input) shapeFor(rows int, cell tensor.Shape, batched bool) tensor.Shape {
	shape, want := cell, in.rowShape(batched)
	if len(in.columns) > 1 {
		shape = slices.Insert(shape, 0, int64(len(in.columns)))
	}
	has, _ := shape.NumElements() // the tensor exists
	if wanted, err := want.NumElements(); err == nil && wanted == has && len(shape) <= 1 && !in.spec.AnyRank {
		shape = want
	}
	if !batched {
		return shape
	}
	return slices.Concat(tensor.Shape{int64(rows)}, shape)
}

func (in *input) append(values *restjson.Column, cell string, batched bool) error {
	switch {
	case in.format == JSONLines && cell == "":
		return errors.New("this row lacks that key")
	case in.format == JSONLines:
		return values.Append(cell)
	case in.spec.DType != tensor.String:
		return in.appendNumber(values, cell)
	case !utf8.ValidString(cell):
		return errNotUTF8
	case len(in.columns) > 1 || !slices.ContainsFunc(in.rowShape(batched), func(size int64) bool { return size != 1 }):
		values.AppendText(cell)
		return nil
	case strings.HasPrefix(cell, "["):
		return values.Append(cell)
	}
	return fmt.Errorf(`the input takes %v, so a cell must hold a list, as in ["a", "b"]`, in.spec)
}

var (
	// looseNumber also has the forms that JSON forbids: +1, 007, .5 and 5.
	looseNumber = regexp.MustCompile(`^(?:\+|(-|−))?0*(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$`)
	hasComma    = regexp.MustCompile(`^[-+−]?[\d.]*,[\d,.]+([eE][+-]?\d+)?$`)
	bools       = map[string]string{"true": "true", "false": "false", "1": "true", "0": "false", "1.0": "true", "0.0": "false"}
	notFinite   = map[string]string{
		"nan": "NaN", "inf": "Infinity", "+inf": "Infinity", "infinity": "Infinity", "-inf": "-Infinity", "-infinity": "-Infinity",
	}
)

// appendNumber takes a CSV's number, bool or JSON list.
func (in *input) appendNumber(values *restjson.Column, cell string) error {
	cell = strings.TrimSpace(cell)
	switch {
	case cell == "":
		return fmt.Errorf("the cell is empty, and the input needs a value of type %v", in.spec.DType)
	case cell[0] == '[':
		return values.Append(cell)
	case in.spec.DType == tensor.Bool:
		if word, ok := bools[strings.ToLower(cell)]; ok {
			return values.Append(word)
		}
		return fmt.Errorf("%.40q is not true, false, 1 or 0", cell)
	case in.decimalComma && strings.Contains(cell, "."):
		return fmt.Errorf("%.40q has a point, though commas mark decimals: save the numbers with no thousands separator", cell)
	}
	number := cell
	if in.decimalComma {
		number = strings.Replace(cell, ",", ".", 1)
	}
	if values.Append(number) == nil {
		return nil
	}
	if word, ok := notFinite[strings.ToLower(cell)]; ok {
		return values.Append(word)
	}
	parts := looseNumber.FindStringSubmatch(number)
	switch {
	case parts == nil && !in.decimalComma && hasComma.MatchString(cell):
		return fmt.Errorf("%.40q: %w", cell, ErrDecimalComma)
	case parts == nil || !strings.ContainsAny(strings.TrimSuffix(number, parts[4]), "0123456789"):
		return fmt.Errorf("%.40q is not a plain number, such as -1234.5", cell)
	}
	number = cmp.Or(parts[2], "0")
	if parts[1] != "" {
		number = "-" + number
	}
	if parts[3] != "" {
		number += "." + parts[3]
	}
	return values.Append(number + parts[4])
}
