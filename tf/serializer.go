package tf

import (
	"fmt"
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
	whole   cbridge.Plan
	element cbridge.Plan // its second input is the element's index
}

var sharedSerializer = sync.OnceValues(func() (*serializer, error) {
	add := &nodeAdder{graph: cbridge.NewGraph(), serial: new(int), device: hostDevice}
	value := add.placeholder(tensor.Variant)
	index := add.placeholder(tensor.Int64)
	flat := add.add("Reshape", nil, inputs(value, add.constant(tensor.Vector([]int32{-1}))))
	element := add.add("GatherV2", nil, inputs(flat, index, add.constant(tensor.Scalar[int32](0))))
	s := &serializer{
		whole:   cbridge.Plan{Inputs: inputs(value), Outputs: inputs(add.add("SerializeTensor", nil, inputs(value)))},
		element: cbridge.Plan{Inputs: inputs(value, index), Outputs: inputs(add.add("SerializeTensor", nil, inputs(element)))},
	}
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
	value := native.Value()
	if countOf(&value) <= 1 {
		frame := cbridge.NewFrame(&s.whole)
		defer frame.Finish()
		return s.decode(frame, native, limits)
	}
	// TensorFlow survives one element that is too large to serialize, but
	// crashes on several that reach 2 GiB together.
	elements, total := make([]tensor.VariantData, countOf(&value)), 0
	for i := range elements {
		size, err := s.decodeElement(&elements[i], native, i, limits)
		if err != nil {
			return nil, 0, err
		}
		total += size
	}
	t, err := tensor.FromSlice(elements, value.Shape)
	return t, total, err
}

func (s *serializer) decodeElement(into *tensor.VariantData, native *cbridge.Tensor, i int, limits tensor.Limits) (int, error) {
	frame := cbridge.NewFrame(&s.element)
	defer frame.Finish()
	index := feedOf(tensor.Scalar(int64(i)))
	if _, err := frame.Copy(1, &index, false); err != nil {
		return 0, err
	}
	t, size, err := s.decode(frame, native, limits)
	if err == nil {
		*into = storage.Elements[tensor.VariantData]((*storage.Array)(t))[0]
	}
	return size, err
}

func (s *serializer) decode(frame *cbridge.Frame, native *cbridge.Tensor, limits tensor.Limits) (*tensor.Tensor, int, error) {
	frame.Borrow(0, native)
	if err := frame.Run(s.session, runInline); err != nil {
		return nil, 0, fromStatus(err)
	}
	serialized := frame.Result(0)
	proto := serialized.Text(0)
	t, err := limits.UnmarshalProto(proto)
	if err != nil {
		return nil, 0, fmt.Errorf("%w (a variant cannot be copied out if it holds a resource, or 2 GiB or more); %s", err, keepInstead)
	}
	if name := unserializableIn(t); name != "" {
		return nil, 0, fmt.Errorf("TensorFlow cannot serialize a %s; %s", name, keepInstead)
	}
	return t, len(proto), nil
}

const keepInstead = "to pass it on to another call, leave it in TensorFlow with tf.KeepOutputs"

// unserializableIn finds a variant that TensorFlow wrote as a bare type name,
// without its contents.
func unserializableIn(t *tensor.Tensor) string {
	if t.DType() != tensor.Variant {
		return ""
	}
	for _, element := range storage.Elements[tensor.VariantData]((*storage.Array)(t)) {
		if strings.HasSuffix(element.TypeName, "DatasetVariantWrapper") || strings.Contains(element.TypeName, "::SharedPtrVariant<") {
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
