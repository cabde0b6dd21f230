package tf

import (
	"errors"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// serializer is a session that runs SerializeTensor, the only way to read a
// variant through the C API. It lasts as long as the process.
type serializer struct {
	session *cbridge.Session
	plan    cbridge.Plan
}

var sharedSerializer = sync.OnceValues(func() (*serializer, error) {
	add := &nodeAdder{graph: cbridge.NewGraph(), serial: new(int), device: hostDevice}
	value := add.placeholder(tensor.Variant)
	s := &serializer{plan: cbridge.Plan{Inputs: inputs(value), Outputs: inputs(add.add("SerializeTensor", nil, inputs(value)))}}
	config := &tfpb.ConfigProto{
		DeviceCount:              map[string]int32{"GPU": 0},
		SessionInterOpThreadPool: []*tfpb.ThreadPoolOption{sharedPool(1)},
	}
	err := add.err
	if err == nil {
		err = withIntraOpPool(config, func(serialized []byte) (err error) {
			s.session, err = cbridge.NewSession(add.graph, "", serialized)
			return err
		})
	}
	if err != nil {
		add.graph.Delete()
		return nil, err
	}
	s.session.Disown(add.graph)
	return s, nil
})

// decodeVariant copies a variant tensor to Go, and returns its serialized size.
func decodeVariant(native *cbridge.Tensor, limits tensor.Limits) (*tensor.Tensor, int, error) {
	s, err := sharedSerializer()
	if err != nil {
		return nil, 0, err
	}
	frame := cbridge.NewFrame(&s.plan)
	defer frame.Finish()
	frame.Borrow(0, native)
	if err := frame.Run(s.session, runInline); err != nil {
		return nil, 0, fromStatus(err)
	}
	serialized := frame.Result(0)
	proto := serialized.Text(0)
	t, err := limits.UnmarshalProto(proto)
	if err != nil {
		return nil, 0, errors.Join(err, errKeepInstead)
	}
	if name := unserializableIn(t); name != "" {
		return nil, 0, errors.Join(errors.New("TensorFlow cannot serialize a "+name), errKeepInstead)
	}
	return t, len(proto), nil
}

var errKeepInstead = errors.New("to pass this value on to another call, leave it in TensorFlow with tf.KeepOutputs")

// unserializableIn finds a variant that TensorFlow wrote as a bare type name,
// without its contents.
func unserializableIn(t *tensor.Tensor) string {
	if t.DType() != tensor.Variant {
		return ""
	}
	for _, element := range storage.Elements[tensor.VariantData]((*storage.Array)(t)) {
		if strings.HasSuffix(element.TypeName, "DatasetVariantWrapper") || strings.HasSuffix(element.TypeName, "SharedLockReleaser") {
			return element.TypeName
		}
		for _, nested := range element.Tensors {
			if name := unserializableIn(nested); name != "" {
				return name
			}
		}
	}
	return ""
}
