package tf

import (
	"slices"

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
func (s Spec) String() string {
	if s.AnyRank {
		return s.DType.String() + "[...]"
	}
	return s.DType.String() + s.Shape.String()
}

func (s *Spec) fits(shape []int64) bool {
	if s.AnyRank {
		return true
	}
	if len(shape) != len(s.Shape) {
		return false
	}
	for i, size := range s.Shape {
		if size >= 0 && size != shape[i] {
			return false
		}
	}
	return true
}

// port ties a Spec to a tensor of the graph.
type port struct {
	Spec
	at       endpoint
	fallback *tensor.Tensor // an Optional input's default
	summed   bool           // a variant input that could reach AddN or ZerosLike
	kept     bool           // an output that stays in TensorFlow
}

func specsOf(ports []port) []Spec {
	specs := make([]Spec, len(ports))
	for i, p := range ports {
		specs[i] = p.Spec
		specs[i].Shape = slices.Clone(p.Shape)
	}
	return specs
}

func namesOf(ports []port) string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.Name
	}
	return quoteAll(names)
}

func endpointsOf(ports []port) []endpoint {
	endpoints := make([]endpoint, len(ports))
	for i, p := range ports {
		endpoints[i] = p.at
	}
	return endpoints
}

func indexOf(ports []port, name string) int {
	return slices.IndexFunc(ports, func(p port) bool { return p.Name == name })
}
