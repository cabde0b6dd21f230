package tf

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// signaturePorts resolves a SignatureDef against its graph.
func signaturePorts(graph *cbridge.Graph, def *tfpb.SignatureDef) (ins, outs []port, err error) {
	if ins, err = portsOf(graph, def.GetInputs()); err != nil {
		return nil, nil, err
	}
	for i := range ins {
		if value, ok := def.Defaults[ins[i].Name]; ok {
			if ins[i].fallback, err = tensor.UnmarshalProto(value); err != nil {
				return nil, nil, fmt.Errorf("the default of %q: %w", ins[i].Name, err)
			}
			ins[i].Optional = true
		}
	}
	if outs, err = portsOf(graph, def.GetOutputs()); err != nil {
		return nil, nil, err
	}
	return ins, outs, nil
}

func portsOf(graph *cbridge.Graph, infos map[string]*tfpb.TensorInfo) ([]port, error) {
	dense := map[string]*tfpb.TensorInfo{}
	for name, info := range infos {
		addParts(dense, name, info)
	}
	ports := make([]port, 0, len(dense))
	for name, info := range dense {
		at := parseEndpoint(info.GetName())
		spec, err := describe(graph, "", at)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		spec.Name = name
		spec.narrowTo(info.GetTensorShape())
		ports = append(ports, port{Spec: spec, at: at})
	}
	slices.SortFunc(ports, func(a, b port) int { return strings.Compare(a.Name, b.Name) })
	return ports, nil
}

// callsOn finds the function behind a signature that has only side effects.
// tf.saved_model.save gives each signature placeholders of its own, and one call.
func (x *graphIndex) callsOn(ins []port) (calls []string) {
	for name, node := range x.nodes {
		if len(ins) > 0 && strings.HasSuffix(node.op, "PartitionedCall") &&
			slices.ContainsFunc(node.inputs, func(input string) bool { return parseEndpoint(input) == ins[0].at }) {
			calls = append(calls, name)
		}
	}
	if len(calls) != 1 {
		return nil
	}
	return calls
}

// narrowTo adds what a signature says of a shape to what the graph knows.
func (s *Spec) narrowTo(declared *tfpb.TensorShape) {
	if declared == nil || declared.UnknownRank {
		return
	}
	if s.AnyRank {
		s.Shape, s.AnyRank = slices.Repeat(tensor.Shape{-1}, len(declared.Dim)), false
	}
	if len(s.Shape) != len(declared.Dim) {
		return
	}
	for i, dim := range declared.Dim {
		if s.Shape[i] < 0 {
			s.Shape[i] = max(dim.Size, -1)
		}
	}
}

// addParts adds a tensor to dense, or the parts of a composite one, each named
// by the path to it in Python: x.indices, x.values.row_splits.
func addParts(dense map[string]*tfpb.TensorInfo, name string, info *tfpb.TensorInfo) {
	if sparse := info.GetCooSparse(); sparse != nil {
		dense[name+".indices"] = &tfpb.TensorInfo{Name: sparse.IndicesTensorName}
		dense[name+".values"] = &tfpb.TensorInfo{Name: sparse.ValuesTensorName}
		dense[name+".dense_shape"] = &tfpb.TensorInfo{Name: sparse.DenseShapeTensorName}
		return
	}
	composite := info.GetCompositeTensor()
	if composite == nil {
		dense[name] = info
		return
	}
	for i, part := range composite.Components {
		addParts(dense, name+"."+partName(composite, i), part)
	}
}

func partName(composite *tfpb.TensorInfo_CompositeTensor, i int) string {
	const sparse, indexedSlices, ragged = 1, 2, 3 // TypeSpecProto.TypeSpecClass
	parts := len(composite.Components)
	switch class := composite.GetTypeSpec().GetTypeSpecClass(); {
	case class == sparse && parts == 3:
		return []string{"indices", "values", "dense_shape"}[i]
	case class == indexedSlices && parts <= 3:
		return []string{"values", "indices", "dense_shape"}[i]
	case class == ragged && parts > 1 && i == 0:
		return strings.Repeat("values.", parts-2) + "values"
	case class == ragged && parts > 1:
		return strings.Repeat("values.", i-1) + "row_splits"
	}
	return strconv.Itoa(i)
}
