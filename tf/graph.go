package tf

import (
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

// Graph is a TensorFlow graph. It never changes, lives in Go memory and needs
// no Close.
type Graph struct {
	def []byte
}

// ImportGraph checks and copies a serialized GraphDef, which may be a frozen model.
func ImportGraph(graphDef []byte) (*Graph, error) {
	if _, err := cbridge.Load(); err != nil {
		return nil, fmt.Errorf("tf: import graph: %w", err)
	}
	scratch := cbridge.NewGraph()
	defer scratch.Delete()
	if _, err := importAndIndex(scratch, newGraphIndex(), graphDef); err != nil {
		return nil, fmt.Errorf("tf: import graph: %w", err)
	}
	return &Graph{def: slices.Clone(graphDef)}, nil
}
