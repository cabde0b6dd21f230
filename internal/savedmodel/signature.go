package savedmodel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// DefaultSignature is the key that loaders and servers look for first.
const DefaultSignature = "serving_default"

// These SignatureDefs name ops, and are not for calling.
const (
	initOpSignature  = "__saved_model_init_op"
	trainOpSignature = "__saved_model_train_op"
)

// SignatureKeys returns the keys of the signatures, sorted.
func (f *File) SignatureKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Meta.SignatureDef)), func(key string) bool {
		return key == initOpSignature || key == trainOpSignature
	})
}

// Signature resolves a SignatureDef against the graph.
func (f *File) Signature(graph *tfgraph.Graph, key string) (engine.Request, error) {
	def := f.Meta.SignatureDef[key]
	inputs, inputErr := portsOf(graph, def.GetInputs(), def.GetDefaults())
	outputs, outputErr := portsOf(graph, def.GetOutputs(), nil)
	if err := cmp.Or(inputErr, outputErr); err != nil {
		return engine.Request{Key: key}, err
	}
	req := engine.Request{Key: key, Inputs: inputs, Outputs: outputs}
	if len(outputs) > 0 {
		return req, nil
	}
	if req.Targets = callsOn(graph.Index, inputs); len(req.Targets) != 1 {
		req.Targets = nil
		return req, errors.New("it has no outputs, so the model does not say what to run; in Python, make its function return a tensor")
	}
	return req, nil
}

// SignatureDefOf describes a call as a model's file does.
func SignatureDefOf(req engine.Request) (_ *tfpb.SignatureDef, err error) {
	def := &tfpb.SignatureDef{
		Inputs: infosOf(req.Inputs), Outputs: infosOf(req.Outputs),
		MethodName: "tensorflow/serving/predict", Defaults: map[string][]byte{},
	}
	for _, in := range req.Inputs {
		if in.Default == nil {
			continue
		}
		if def.Defaults[in.Name], err = tensor.MarshalProto(in.Default); err != nil {
			return nil, err
		}
	}
	return def, nil
}

func infosOf(ports engine.Ports) map[string]*tfpb.TensorInfo {
	infos := map[string]*tfpb.TensorInfo{}
	for _, p := range ports {
		shape := &tfpb.TensorShape{UnknownRank: p.AnyRank}
		for _, size := range p.Shape {
			shape.Dim = append(shape.Dim, &tfpb.TensorShape_Dim{Size: size})
		}
		infos[p.Name] = &tfpb.TensorInfo{Name: p.At.String(), Dtype: int32(p.DType), TensorShape: shape}
	}
	return infos
}

func portsOf(graph *tfgraph.Graph, infos map[string]*tfpb.TensorInfo, defaults map[string][]byte) (engine.Ports, error) {
	dense := map[string]*tfpb.TensorInfo{}
	for name, info := range infos {
		addParts(dense, name, info)
	}
	ports := make(engine.Ports, 0, len(dense))
	for _, name := range slices.Sorted(maps.Keys(dense)) {
		port := engine.Port{At: graphdef.ParseEndpoint(dense[name].GetName())}
		var err error
		if port.Spec, err = graph.Describe(port.At); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		port.Name = name
		port.NarrowTo(dense[name].GetTensorShape())
		if value, ok := defaults[name]; ok {
			if port.Default, err = tensor.UnmarshalProto(value); err != nil {
				return nil, fmt.Errorf("the default of %q: %w", name, err)
			}
			port.Optional = true
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// callsOn finds the function behind a signature that has only side effects.
// tf.saved_model.save gives each signature placeholders of its own, and one call.
func callsOn(index *graphdef.Index, inputs engine.Ports) (calls []string) {
	for name, node := range index.Nodes() {
		if len(inputs) > 0 && strings.HasSuffix(node.Op, "PartitionedCall") && slices.Contains(node.Inputs, inputs[0].At) {
			calls = append(calls, name)
		}
	}
	return calls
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

// RenameTensors returns a copy of a SignatureDef whose inputs and outputs are other tensors.
func RenameTensors(def *tfpb.SignatureDef, inputs, outputs map[graphdef.Endpoint]string) *tfpb.SignatureDef {
	def = proto.CloneOf(def)
	for _, info := range def.Inputs {
		renameParts(info, inputs)
	}
	for _, info := range def.Outputs {
		renameParts(info, outputs)
	}
	return def
}

func renameParts(info *tfpb.TensorInfo, to map[graphdef.Endpoint]string) {
	names := []*string{&info.Name}
	if sparse := info.CooSparse; sparse != nil {
		names = []*string{&sparse.IndicesTensorName, &sparse.ValuesTensorName, &sparse.DenseShapeTensorName}
	}
	for _, name := range names {
		*name = to[graphdef.ParseEndpoint(*name)]
	}
	for _, part := range info.GetCompositeTensor().GetComponents() {
		renameParts(part, to)
	}
}
