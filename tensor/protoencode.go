package tensor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
)

var errChanged = errors.New("the tensor changed while it was being written")

// MarshalProto returns t as a TensorProto that tf.io.parse_tensor reads. Equal
// input gives equal bytes. They are those of tf.io.serialize_tensor, except that
// long runs of integers inside a variant go in tensor_content, which is faster.
//
// Output of 2 GiB or more, and variants nested more than 49 deep, get [ErrLimit]:
// TensorFlow cannot read them.
func MarshalProto(t *Tensor) ([]byte, error) { return AppendProto(nil, t) }

// AppendProto appends what [MarshalProto] returns to dst. It allocates nothing
// for the output if dst has room for [ProtoSize] more bytes. On error it returns dst.
func AppendProto(dst []byte, t *Tensor) ([]byte, error) {
	var e protoEncoder
	out, err := e.append(dst, t)
	if err != nil {
		return dst, fmt.Errorf("tensor: marshal proto: %w", err)
	}
	return out, nil
}

// MarshalProtoFields is [MarshalProto] with the elements in their dtype's own
// field, such as float_val, and not in tensor_content. TF Serving's clients read those.
func MarshalProtoFields(t *Tensor) ([]byte, error) {
	e := protoEncoder{typed: true}
	out, err := e.append(nil, t)
	if err != nil {
		return nil, fmt.Errorf("tensor: marshal proto: %w", err)
	}
	return out, nil
}

// protoEncoder measures a tensor, then writes it from its last byte to its first.
// That way each length is known when it must be written, and none has to be stored.
type protoEncoder struct {
	typed bool // the outermost tensor uses its typed field

	// sizes remembers the variant tensors that took much work to measure, so that
	// one reached by many paths cannot double the work with each level.
	sizes map[nestedSpan]int
	work  int

	out     []byte
	at      int // where the written part of out starts; negative if out was too short
	varints [maxVarints]uint64
}

func (e *protoEncoder) append(dst []byte, t *Tensor) ([]byte, error) {
	size, err := e.tensorSize(t, 0)
	if err != nil {
		return nil, err
	}
	if len(dst) == 0 && cap(dst) < size {
		dst = storage.AllocDirty(size)[:0]
	}
	out := slices.Grow(dst, size)[:len(dst)+size]
	e.out, e.at = out[len(dst):], size
	if err := e.tensor(t, 0); err != nil {
		return nil, err
	}
	if e.at != 0 {
		return nil, errChanged
	}
	return out, nil
}

// prepend returns the n bytes before those written so far.
func (e *protoEncoder) prepend(n int) []byte {
	if e.at -= n; e.at < 0 {
		return make([]byte, n)
	}
	return e.out[e.at : e.at+n]
}

func (e *protoEncoder) varint(v int) {
	binary.PutUvarint(e.prepend(protowire.SizeVarint(uint64(v))), uint64(v))
}

// field puts a tag and a length before a payload that has been written.
func (e *protoEncoder) field(tag wire.Tag, length int) {
	if int(tag)|length < 0x80 && e.at >= 2 {
		e.at -= 2
		e.out[e.at], e.out[e.at+1] = byte(tag), byte(length)
		return
	}
	e.varint(length)
	e.varint(int(tag))
}

func (e *protoEncoder) text(tag wire.Tag, s string) {
	copy(e.prepend(len(s)), s)
	e.field(tag, len(s))
}

func (e *protoEncoder) tensor(t *Tensor, depth int) (err error) {
	if err := t.array().Acquire(); err != nil {
		return err
	}
	switch dt := t.DType(); {
	case t.NumElements() == 0:
	case dt == String:
		for _, s := range slices.Backward(storage.Elements[string](t.array())) {
			e.text(tagStringVal, s)
		}
	case dt == Variant:
		err = e.variants(storage.Elements[VariantData](t.array()), depth)
	default:
		e.fixed(t, depth)
	}
	t.array().Release()
	size := wire.ShapeSize(t.dims())
	if size > 0 {
		wire.AppendShape(e.prepend(size)[:0], t.dims())
	}
	e.field(tagShape, size)
	e.field(tagDType, int(t.DType())) // a varint field has the form of a tag and a length
	return err
}

func (e *protoEncoder) fixed(t *Tensor, depth int) {
	tag, varints := e.valueField(t, depth)
	end := e.at
	if varints {
		for from := (t.NumElements() - 1) / maxVarints * maxVarints; from >= 0; from -= maxVarints {
			values := varintsOf(t, from, &e.varints)
			rest := e.prepend(varintsSize(values))
			for _, v := range values {
				rest = rest[binary.PutUvarint(rest, v):]
			}
		}
	} else {
		payload := e.prepend(len(t.bytes()))
		copy(payload, t.bytes())
		// FromBuffer can bring in other bytes, which TensorFlow refuses.
		if t.DType() == Bool && !storage.AllBools(payload) {
			for i, b := range payload {
				payload[i] = min(b, 1)
			}
		}
	}
	e.field(tag, end-e.at)
}

func (e *protoEncoder) variants(elements []VariantData, depth int) error {
	if depth >= maxProtoDepth {
		return errChanged
	}
	end, lengths := e.at, make([]int, 0, 8)
	for i := len(elements) - 1; i >= 0; i-- {
		elementEnd := e.at
		if err := e.variant(&elements[i], depth); err != nil {
			return err
		}
		if depth > 0 || e.typed {
			e.field(tagVariantVal, elementEnd-e.at)
		} else {
			lengths = append(lengths, elementEnd-e.at)
		}
	}
	if depth == 0 && !e.typed {
		for _, length := range lengths {
			e.varint(length)
		}
		e.field(tagContent, end-e.at)
	}
	return nil
}

func (e *protoEncoder) variant(v *VariantData, depth int) error {
	for i, nested := range slices.Backward(v.Tensors) {
		end := e.at
		if err := e.tensor(nested, depth+1); err != nil {
			return insideVariant(v.TypeName, i, err)
		}
		e.field(tagTensors, end-e.at)
	}
	if len(v.Metadata) > 0 {
		copy(e.prepend(len(v.Metadata)), v.Metadata)
		e.field(tagMetadata, len(v.Metadata))
	}
	if v.TypeName != "" {
		e.text(tagTypeName, v.TypeName)
	}
	return nil
}
