package model

import (
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Has reports whether the model has a signature.
func (m *Model) Has(key string) bool { return m.signatures[key] != nil }

// SignatureDefs returns the signatures as the model's file has them, or as a file
// would. They must not be modified.
func (m *Model) SignatureDefs() map[string]*tfpb.SignatureDef {
	if m.file != nil {
		return m.file.Meta.SignatureDef
	}
	defs := map[string]*tfpb.SignatureDef{}
	for key, s := range m.signatures {
		defs[key] = &tfpb.SignatureDef{Inputs: infosOf(s.request.Inputs), Outputs: infosOf(s.request.Outputs), MethodName: "tensorflow/serving/predict"}
	}
	return defs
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
