package engine

import (
	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// blockWrongFusions leaves a graph alone if oneDNN is off. Of a server, that cannot be known.
func (e *Engine) blockWrongFusions(def *tfpb.GraphDef) bool {
	library, _ := cbridge.Load() // New has loaded it
	return (e.Remote() || library.MayUseOneDNN()) && graphdef.BlockWrongFusions(def)
}
