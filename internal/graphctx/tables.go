package graphctx

import (
	"context"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/session"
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
type tableCopy struct{ read, fill *engine.Prepared }

// prepareTableCopies adds the nodes for each table to both engines.
func (c *Context) prepareTableCopies(to *engine.Engine) (copies []tableCopy, err error) {
	for _, m := range c.graphs {
		for _, table := range m.tables {
			key, value := table.Attr["key_dtype"], table.Attr["value_dtype"]
			reading, filling := graphdef.NewNodes(""), graphdef.NewNodes("")
			read := reading.Add("LookupTableExportV2", graphdef.Attrs{"Tkeys": key, "Tvalues": value}, table.Name)
			keys, values := filling.Placeholder(tensor.DType(key.GetType())), filling.Placeholder(tensor.DType(value.GetType()))
			fill := filling.Add("LookupTableImportV2", nil, table.Name, keys, values)
			var t tableCopy
			if t.read, err = addAndPrepare(c.Engine(), reading, nil, []string{read, read + ":1"}); err != nil {
				return nil, err
			}
			if t.fill, err = addAndPrepare(to, filling, []string{keys, values}, nil, fill); err != nil {
				return nil, err
			}
			copies = append(copies, t)
		}
	}
	return copies, nil
}

func addAndPrepare(e *engine.Engine, n *graphdef.Nodes, feeds, fetches []string, targets ...string) (*engine.Prepared, error) {
	if err := e.Graph().Add(n.List...); err != nil {
		return nil, err
	}
	return session.New(e).Prepare(feeds, fetches, targets, engine.Options{})
}

// copyTables returns the copies that are still to make, of tables with no entries
// yet, and the bytes that it copied.
func copyTables(copies []tableCopy) (left []tableCopy, bytes int, err error) {
	for _, t := range copies {
		entries, err := t.read.Run(context.Background())
		if errs.Mentions(err, "not initialized") {
			left = append(left, t)
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		if _, err := t.fill.Run(context.Background(), entries...); err != nil {
			return nil, 0, err
		}
		bytes += entries[0].NumBytes() + entries[1].NumBytes()
	}
	return left, bytes, nil
}
