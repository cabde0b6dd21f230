package main

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/tf"
)

// graphDef returns the graph of a model that has loaded.
func (f *modelFlags) graphDef(path string) ([]byte, error) {
	file, err := savedmodel.Read(modelPath(path), f.tags)
	if err != nil {
		return nil, err
	}
	return file.Meta.GraphDef, nil
}

// prepareByName takes --fetch and --feed for the names of tensors.
func (f *callFlags) prepareByName(model *tf.Model, path string) (*tf.Signature, error) {
	if f.fetch == nil {
		return nil, usageErrorf("without a signature, --fetch must name the tensors to compute; inspect lists those of a model that has none")
	}
	if f.feed != nil {
		return model.Prepare(f.feed, f.fetch, nil)
	}
	serialized, err := f.graphDef(path)
	if err != nil {
		return nil, err
	}
	def, err := tfgraph.Parse(serialized)
	if err != nil {
		return nil, err
	}
	index := graphdef.NewIndex()
	index.Add(def)
	var placeholders []string
	for name, node := range index.Needed(lists.Map(f.fetch, func(name string) string { return graphdef.ParseEndpoint(name).Node }), nil) {
		if node.Op == "Placeholder" {
			placeholders = append(placeholders, name)
		}
	}
	slices.Sort(placeholders)
	return model.Prepare(placeholders, f.fetch, nil)
}
