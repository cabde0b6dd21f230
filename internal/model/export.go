package model

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
)

// Compile starts a model that has no folder. It takes over contents.Graph.
func Compile(contents *savedmodel.Contents, c Config) (*Model, error) {
	file, err := contents.File()
	if err != nil {
		return nil, err
	}
	return open(file, c)
}

// Export writes the model, with its present state, as a SavedModel.
func (m *Model) Export(ctx context.Context, dir string) error {
	switch {
	case !m.loaded():
		return errNoModel
	case m.Closed():
		return errs.ErrModelClosed
	}
	return m.file.Export(ctx, dir, func(prefix string) error { return m.save(ctx, prefix) })
}

// Extract returns a signature, and as much of the model and its present state as
// that needs. The caller closes the Contents.
func (m *Model) Extract(ctx context.Context, key string) (req engine.Request, c *savedmodel.Contents, err error) {
	if _, err := m.Signature(key, nil); err != nil {
		return req, nil, err
	}
	req, index := m.signatures[key].request, m.engine.Graph().Index
	if len(req.Outputs) == 0 {
		return req, nil, errs.Inputf(key, "signature %q has no outputs", key)
	}
	c = &savedmodel.Contents{Signatures: map[string]*tfpb.SignatureDef{key: m.SignatureDefs()[key]}}
	if c.InitOps, c.Assets, err = m.file.InitOps(index); err != nil {
		return req, nil, err
	}
	if c.Graph, err = m.fileGraph(); err != nil {
		return req, nil, err
	}
	roots := lists.Map(slices.Concat(req.Inputs, req.Outputs), func(p engine.Port) string { return p.At.Node })
	if err := m.keepNeeded(ctx, c, roots); err != nil {
		return req, nil, err
	}
	return req, c, nil
}

func (m *Model) fileGraph() (*tfpb.GraphDef, error) {
	serialized, err := m.file.GraphDef()
	if err != nil {
		return nil, err
	}
	return tfgraph.Parse(serialized)
}

// keepNeeded cuts c down to what some nodes and the initializers use, and adds the
// present state of that. If it succeeds, the caller closes c.
func (m *Model) keepNeeded(ctx context.Context, c *savedmodel.Contents, roots []string) error {
	graphdef.KeepNeeded(c.Graph, slices.Concat(roots, c.InitOps))
	nodes := map[string]bool{}
	for _, node := range c.Graph.Node {
		nodes[node.Name] = true
	}
	maps.DeleteFunc(c.Assets, func(fed, _ string) bool { return !nodes[graphdef.ParseEndpoint(fed).Node] })
	err := errors.Join(m.extractVariables(ctx, c, nodes), m.extractTables(ctx, c))
	if err != nil {
		c.Close()
	}
	return err
}

func (m *Model) extractVariables(ctx context.Context, c *savedmodel.Contents, nodes map[string]bool) error {
	set := variables.Where(m.engine, func(node string) bool { return nodes[node] })
	vars, _, err := set.Split(ctx)
	if err != nil {
		return err
	}
	values, err := set.GetAll(ctx, vars)
	for i, value := range values {
		c.Variables = append(c.Variables, savedmodel.Variable{Node: vars[i].Node, Value: value})
	}
	return err
}

func (m *Model) extractTables(ctx context.Context, c *savedmodel.Contents) error {
	reading := graphdef.NewNodes("")
	var tables, fetches []string
	for _, node := range c.Graph.Node {
		if graphdef.IsMutableTable(node.Op) {
			read := reading.Add("LookupTableExportV2", graphdef.Attrs{"Tkeys": node.Attr["key_dtype"], "Tvalues": node.Attr["value_dtype"]}, node.Name)
			tables, fetches = append(tables, node.Name), append(fetches, read, read+":1")
		}
	}
	if len(tables) == 0 {
		return nil
	}
	if err := m.engine.Enter(); err != nil {
		return err
	}
	defer m.engine.Leave()
	if err := m.engine.Graph().Add(reading.List...); err != nil {
		return err
	}
	read, err := session.New(m.engine).Prepare(nil, fetches, nil, engine.Options{Flags: engine.Flags{KeepAll: true}})
	if err != nil {
		return err
	}
	entries, err := read.Run(ctx)
	if err != nil {
		return err
	}
	for i, table := range tables {
		c.Tables = append(c.Tables, savedmodel.Table{Node: table, Keys: entries[2*i], Values: entries[2*i+1]})
	}
	return nil
}
