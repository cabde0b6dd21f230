package restjson

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/tf"
)

const missingFromSome = "input %q is in some instances and not in others"

// decoder reads rows: each instance is one, and "inputs" is a single one.
type decoder struct {
	scanner
	batched, ignoreExtra bool

	columns []column
	byName  map[string]*column
	rows    int64 // the rows finished
}

func newDecoder(values scanner, inputs []tf.Spec) *decoder {
	d := &decoder{scanner: values, columns: make([]column, len(inputs)), byName: make(map[string]*column, len(inputs))}
	for i := range inputs {
		d.columns[i].spec, d.byName[inputs[i].Name] = &inputs[i], &d.columns[i]
	}
	return d
}

func (d *decoder) decode() (_ tf.Tensors, err error) {
	if err := d.allRows(); err != nil {
		return nil, err
	}
	if d.peek() != 0 { // skip only counts the brackets of a long list
		return nil, d.unexpected("the end of the value")
	}
	tensors := make(tf.Tensors, len(d.columns))
	for i := range d.columns {
		if c := &d.columns[i]; c.count > 0 {
			if tensors[c.spec.Name], err = c.tensor(d.batched); err != nil {
				return nil, fmt.Errorf("input %q: %w", c.spec.Name, err)
			}
		}
	}
	return tensors, nil
}

func (d *decoder) allRows() error {
	// The rows of an only input are, together, one list like any other.
	if len(d.columns) == 1 && d.columns[0].start() == nil && d.columns[0].longList(&d.scanner) {
		d.columns[0].count, d.batched = 1, false
		return nil
	}
	if !d.batched {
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
	switch {
	case d.peek() == '{' && (d.byName["b64"] != nil || !startsB64(start)):
		err = d.object(d.named)
	case len(d.columns) == 1:
		err = d.input(&d.columns[0], false)
	default:
		err = d.unexpected(fmt.Sprintf("an object with the inputs %q", d.names()))
	}
	if err != nil {
		return err
	}
	d.rows++
	for i := range d.columns {
		if c := &d.columns[i]; c.count > 0 && c.count != d.rows {
			return start.errorf(missingFromSome, c.spec.Name)
		}
	}
	return nil
}

func (d *decoder) names() []string {
	return slices.Sorted(slices.Values(lists.Map(d.columns, func(c column) string { return c.spec.Name })))
}

func (d *decoder) named(name string) error {
	switch c := d.byName[name]; {
	case c != nil:
		return d.input(c, true)
	case d.ignoreExtra:
		return d.skip()
	}
	return d.errorf("unknown input %.40q: the inputs are %q", name, d.names())
}

// input consumes this row's value of one input.
func (d *decoder) input(c *column, mayBeLong bool) (err error) {
	switch {
	case c.count < d.rows:
		return d.errorf(missingFromSome, c.spec.Name)
	case c.count > d.rows:
		return d.errorf("input %q is given twice", c.spec.Name)
	case c.count == 0:
		if err := c.start(); err != nil {
			return fmt.Errorf("input %q: %w", c.spec.Name, err)
		}
	}
	c.count++
	if mayBeLong && c.longList(&d.scanner) {
		return nil
	}
	if err := c.value(&d.scanner, 0); err != nil {
		return fmt.Errorf("input %q: %w", c.spec.Name, err)
	}
	return nil
}
