package engine

import (
	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// avoidTensorFlowFaults is the last edit of every graph that an Engine imports.
func (e *Engine) avoidTensorFlowFaults(def *tfpb.GraphDef) bool {
	changed := graphdef.KeepMapsOnCPU(def)
	changed = graphdef.KeepQueuesOnCPU(def) || changed
	changed = graphdef.MarkWebPAlpha(def) || changed
	library, _ := cbridge.Load()              // New has loaded it
	if e.Remote() || library.MayUseOneDNN() { // a server does not say whether it uses oneDNN
		changed = graphdef.BlockWrongFusions(def) || changed
	}
	return changed
}
