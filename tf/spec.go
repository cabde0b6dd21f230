package tf

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Spec describes an input or an output.
type Spec struct {
	Name     string
	DType    tensor.DType
	Shape    tensor.Shape // -1 where any size will do
	AnyRank  bool         // nothing is known of the shape
	Optional bool         // an input that has a default value
}

// String formats the dtype and shape as "float32[-1,64]", or "float32[...]" for any rank.
func (s Spec) String() string { return graphdef.Spec(s).String() }

// ownSpec returns a Spec that the user may change.
func ownSpec(s graphdef.Spec) Spec {
	s.Shape = slices.Clone(s.Shape)
	return Spec(s)
}

func specsOf(ports engine.Ports) []Spec {
	return lists.Map(ports, func(p engine.Port) Spec { return ownSpec(p.Spec) })
}

func portsOf(specs []Spec) engine.Ports {
	return lists.Map(specs, func(s Spec) engine.Port { return engine.Port{Spec: graphdef.Spec(s)} })
}

func variableSpecs(vars []*variables.Variable) []Spec {
	return lists.Map(vars, func(v *variables.Variable) Spec { return ownSpec(v.Spec) })
}
