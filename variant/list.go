package variant

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// unbounded is TensorFlow's max_num_elements for a list that may grow freely.
const unbounded = -1

var errListMetadata = errors.New("a list's metadata is missing or cut short")

// List is a tensorflow::TensorList, the variant behind tf.TensorArray and the
// TensorList ops.
type List struct {
	// DType is the dtype of every element.
	DType tensor.DType
	// ElementShape is what every element's shape must match, with -1 for a
	// dimension of any size. Nil matches any shape, and Shape{} only scalars.
	ElementShape tensor.Shape
	// Elements holds nil for an unset slot, which TensorFlow reads as zeros.
	Elements []*tensor.Tensor
	// If Bounded, TensorFlow refuses to push onto a list of MaxLen elements.
	Bounded bool
	MaxLen  int
}

// EncodeVariant implements [Value]. An element of the wrong dtype or shape is an error.
func (l *List) EncodeVariant() (tensor.VariantData, error) {
	if err := l.validate(); err != nil {
		return tensor.VariantData{}, err
	}
	var unset []byte
	set := make([]*tensor.Tensor, 0, len(l.Elements))
	for i, t := range l.Elements {
		if t == nil {
			unset = protowire.AppendVarint(unset, uint64(i))
		} else {
			set = append(set, t)
		}
	}
	maxLen := unbounded
	if l.Bounded {
		maxLen = l.MaxLen
	}
	metadata := append(protowire.AppendVarint(nil, uint64(len(l.Elements)-len(set))), unset...)
	metadata = protowire.AppendVarint(metadata, uint64(l.DType))
	metadata = protowire.AppendVarint(metadata, uint64(maxLen))
	if l.ElementShape == nil {
		metadata = wire.AppendUnknownRank(metadata)
	} else {
		metadata = wire.AppendShape(metadata, l.ElementShape)
	}
	return tensor.VariantData{TypeName: wire.ListType, Metadata: metadata, Tensors: set}, nil
}

// DecodeVariant implements [Value]. It refuses what EncodeVariant refuses.
func (l *List) DecodeVariant(data tensor.VariantData) error {
	if err := wire.ExpectType(data.TypeName, wire.ListType); err != nil {
		return err
	}
	var parsed List
	metadata := varints{rest: data.Metadata}
	if err := parsed.place(data.Tensors, &metadata); err != nil {
		return err
	}
	dtype, maxLen := metadata.next(), int(int32(metadata.next())) // an int in C++, so -1 may take five bytes
	if metadata.failed {
		return errListMetadata
	}
	parsed.DType = tensor.DType(min(dtype, math.MaxInt32))
	if maxLen != unbounded {
		parsed.Bounded, parsed.MaxLen = true, maxLen
	}
	dims, unknownRank, err := wire.ParseShape([]int64{}, metadata.rest)
	switch {
	case err != nil:
		return fmt.Errorf("a list's element shape: %w", err)
	case !unknownRank:
		parsed.ElementShape = dims
	case len(dims) > 0:
		return errors.New("a list's element shape has dimensions and an unknown rank")
	}
	if err := parsed.validate(); err != nil {
		return err
	}
	*l = parsed
	return nil
}

// place reads the indices of the unset slots, and puts set in the others.
func (l *List) place(set []*tensor.Tensor, metadata *varints) error {
	unset := metadata.next()
	if unset > uint64(len(metadata.rest)) {
		return errListMetadata
	}
	if i := slices.Index(set, nil); i >= 0 {
		return fmt.Errorf("tensor %d of a list is nil", i)
	}
	l.Elements = make([]*tensor.Tensor, 0, len(set)+int(unset))
	for range unset {
		index, next := metadata.next(), uint64(len(l.Elements))
		if metadata.failed {
			return errListMetadata
		}
		if index < next || index-next > uint64(len(set)) {
			return fmt.Errorf("a list's unset slot %d is out of order or out of range", index)
		}
		l.Elements, set = append(append(l.Elements, set[:index-next]...), nil), set[index-next:]
	}
	l.Elements = append(l.Elements, set...)
	return nil
}

// validate refuses the lists on which TensorFlow's kernels abort.
func (l *List) validate() error {
	if dt := l.DType; dt.Size() == 0 && dt != tensor.String && dt != tensor.Variant && dt != tensor.Resource {
		return fmt.Errorf("a list's DType cannot be %s", dt)
	}
	if l.Bounded && l.MaxLen != int(int32(l.MaxLen)) {
		return fmt.Errorf("a list's MaxLen must fit in an int32, and %d does not", l.MaxLen)
	}
	if !stackable(l.ElementShape, len(l.Elements)) {
		return fmt.Errorf("a list of %d cannot have the element shape %s", len(l.Elements), l.ElementShape)
	}
	for i, t := range l.Elements {
		switch {
		case t == nil:
		case t.DType() != l.DType:
			return fmt.Errorf("element %d of a list of %s is %s", i, l.DType, t.DType())
		case !stackable(dimsOf(t), len(l.Elements)):
			return fmt.Errorf("a list of %d cannot have an element of shape %s", len(l.Elements), t.Shape())
		case l.ElementShape != nil && !slices.EqualFunc(l.ElementShape, dimsOf(t), dimensionMatches):
			return fmt.Errorf("element %d of a list has shape %s, which does not match %s", i, t.Shape(), l.ElementShape)
		}
	}
	return nil
}

func dimensionMatches(want, got int64) bool { return want == -1 || want == got }

// stackable reports whether n tensors of a partial shape can be stacked into one.
// The bound leaves room for the bytes of the widest element.
func stackable(shape tensor.Shape, n int) bool {
	room := math.MaxInt64 / 64 / int64(max(n, 1))
	for _, dim := range shape {
		if dim < -1 || dim > room {
			return false
		}
		if dim > 1 {
			room /= dim
		}
	}
	return len(shape) < tensor.MaxRank
}

// varints reads a run of varints, and remembers whether any was malformed.
type varints struct {
	rest   []byte
	failed bool
}

func (v *varints) next() uint64 {
	value, size := protowire.ConsumeVarint(v.rest)
	if size < 0 {
		v.failed = true
		return 0
	}
	v.rest = v.rest[size:]
	return value
}
