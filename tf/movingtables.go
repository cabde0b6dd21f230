package tf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A static table never changes once it is initialized, so a move can copy it
// while calls go on.
const staticTable = "HashTableV2"

func staticTablesOf(def *tfpb.GraphDef) []*tfpb.NodeDef {
	return slices.DeleteFunc(slices.Clone(def.Node), func(node *tfpb.NodeDef) bool { return node.Op != staticTable })
}

// tableCopy reads a table in one engine and fills it in another.
type tableCopy struct{ read, fill *Signature }

// prepareTableCopies adds the nodes for each table to both engines.
func (c *GraphContext) prepareTableCopies(to *engine) (copies []tableCopy, err error) {
	from := c.engine
	for _, joined := range c.graphs {
		for _, table := range joined.tables {
			name := fmt.Sprint("tensorbridge/table_", c.added, "_", len(copies)) // each Add tries at most one move
			key, value := table.Attr["key_dtype"], table.Attr["value_dtype"]
			read, keys, values, fill := name+"_read", name+"_keys", name+"_values", name+"_fill"
			if err := errors.Join(
				from.addNodes([]*tfpb.NodeDef{{Name: read, Op: "LookupTableExportV2", Input: []string{table.Name}, Attr: attrs{"Tkeys": key, "Tvalues": value}}}),
				to.addNodes([]*tfpb.NodeDef{
					{Name: keys, Op: "Placeholder", Attr: attrs{"dtype": key}},
					{Name: values, Op: "Placeholder", Attr: attrs{"dtype": value}},
					{Name: fill, Op: "LookupTableImportV2", Input: []string{table.Name, keys, values}},
				})); err != nil {
				return nil, err
			}
			var t tableCopy
			if t.read, err = newSession(from).prepare(nil, []string{read, read + ":1"}, nil, nil); err == nil {
				t.fill, err = newSession(to).prepare([]string{keys, values}, nil, []string{fill}, nil)
			}
			if err != nil {
				return nil, err
			}
			copies = append(copies, t)
		}
	}
	return copies, nil
}

// copyTables returns the copies that are still to make, of tables with no entries yet.
func (c *GraphContext) copyTables(copies []tableCopy) (left []tableCopy, err error) {
	for _, t := range copies {
		entries := make([]*tensor.Tensor, 2)
		err := t.read.callUnobserved(context.Background(), nil, entries)
		if status, ok := errors.AsType[*StatusError](err); ok && strings.Contains(status.Message, "not initialized") {
			left = append(left, t)
			continue
		}
		if err == nil {
			err = t.fill.callUnobserved(context.Background(), entries, nil)
		}
		if err != nil {
			return nil, err
		}
		c.waste -= entries[0].NumBytes() + entries[1].NumBytes() // large tables make moves rarer
	}
	return left, nil
}
