package native

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// serializer is a session that runs SerializeTensor, the only way to read a
// variant through the C API. It lasts as long as the process.
type serializer struct {
	session *cbridge.Session
	whole   *cbridge.Plan
	element *cbridge.Plan // its second input is the element's index
}

var sharedSerializer = sync.OnceValues(func() (*serializer, error) {
	graph := tfgraph.New()
	s, err := newSerializer(graph)
	if err != nil {
		graph.Delete()
	}
	return s, err
})

func newSerializer(graph *tfgraph.Graph) (*serializer, error) {
	n := graphdef.NewNodes(graphdef.Host)
	value, index := n.Placeholder(tensor.Variant), n.Placeholder(tensor.Int64)
	flat := n.Add("Reshape", nil, value, n.Const(tensor.Vector([]int32{-1})))
	element := n.Add("SerializeTensor", nil, n.Add("GatherV2", nil, flat, index, n.Const(tensor.Scalar[int32](0))))
	whole := n.Add("SerializeTensor", nil, value)
	addErr := graph.Add(n.List...)
	wholePlan, wholeErr := graph.Plan([]string{value}, []string{whole}, nil)
	elementPlan, elementErr := graph.Plan([]string{value, index}, []string{element}, nil)
	if err := errors.Join(addErr, wholeErr, elementErr); err != nil {
		return nil, err
	}
	session, err := NewSession(graph, "", &tfpb.ConfigProto{
		DeviceCount:              map[string]int32{"GPU": 0},
		SessionInterOpThreadPool: []*tfpb.ThreadPoolOption{SharedPool(1)},
	})
	if err != nil {
		return nil, err
	}
	session.Native.Disown(graph.Native)
	return &serializer{session: session.Native, whole: wholePlan, element: elementPlan}, nil
}

// DecodeVariant copies a variant tensor to Go, and returns its serialized size.
func DecodeVariant(from *cbridge.Tensor, limits tensor.Limits) (*tensor.Tensor, int, error) {
	s, err := sharedSerializer()
	if err != nil {
		return nil, 0, err
	}
	value := from.Value()
	if countOf(&value) <= 1 {
		frame := cbridge.NewFrame(s.whole)
		defer frame.Finish()
		return s.decode(frame, from, limits)
	}
	// TensorFlow survives one element that is too large to serialize, but
	// crashes on several that reach 2 GiB together.
	elements, total := make([]tensor.VariantData, countOf(&value)), 0
	left := limits
	left.MaxElements = cmp.Or(left.MaxElements, math.MaxInt32)
	for i := range elements {
		t, size, err := s.decodeElement(from, i, left)
		if err == nil && i < len(elements)-1 {
			err = spend(&left, t)
		}
		if i > 0 && errors.Is(err, tensor.ErrLimit) {
			return nil, 0, fmt.Errorf("%w: its first %d elements together pass %+v; %s", tensor.ErrLimit, i+1, limits, keepInstead)
		}
		if err != nil {
			return nil, 0, err
		}
		elements[i], total = storage.Elements[tensor.VariantData]((*storage.Array)(t))[0], total+size
	}
	t, err := tensor.FromSlice(elements, value.Shape)
	return t, total, err
}

func (s *serializer) decodeElement(from *cbridge.Tensor, i int, limits tensor.Limits) (*tensor.Tensor, int, error) {
	frame := cbridge.NewFrame(s.element)
	defer frame.Finish()
	index := FeedOf(tensor.Scalar(int64(i)))
	if _, err := frame.Copy(1, &index, false); err != nil {
		return nil, 0, err
	}
	return s.decode(frame, from, limits)
}

// spend takes a decoded variant's memory and elements from the limits, and fails if
// nothing is left. The default for MaxBytes grows with the input, so it stays as it is.
func spend(left *tensor.Limits, t *tensor.Tensor) error {
	bytes, elements := 0, t.NumElements()
	_ = eachVariant(t, func(v *tensor.VariantData) error { // t is in Go memory
		bytes += int(unsafe.Sizeof(*v)) + len(v.TypeName) + len(v.Metadata)
		for _, nested := range v.Tensors {
			bytes += int(unsafe.Sizeof(nested)+unsafe.Sizeof(*nested)) + nested.NumBytes()
			if nested.DType() == tensor.String {
				bytes += nested.NumElements() * int(unsafe.Sizeof(""))
			}
			elements += nested.NumElements()
		}
		return nil
	})
	if int64(elements) >= left.MaxElements || left.MaxBytes > 0 && int64(bytes) >= left.MaxBytes {
		return tensor.ErrLimit
	}
	left.MaxElements -= int64(elements)
	left.MaxBytes = max(left.MaxBytes-int64(bytes), 0)
	return nil
}

const keepInstead = "to pass it on to another call, leave it in TensorFlow with tf.KeepOutputs"

func (s *serializer) decode(frame *cbridge.Frame, from *cbridge.Tensor, limits tensor.Limits) (*tensor.Tensor, int, error) {
	frame.Borrow(0, from)
	if err := frame.Run(s.session, Inline); err != nil {
		return nil, 0, err
	}
	serialized := frame.Result(0)
	proto := serialized.Text(0)
	t, err := limits.UnmarshalProto(proto)
	if err != nil {
		return nil, 0, fmt.Errorf("%w (a variant cannot be copied out if it holds a resource, or 2 GiB or more); %s", err, keepInstead)
	}
	if err := checkSerializedWhole(t); err != nil {
		return nil, 0, err
	}
	return t, len(proto), nil
}
