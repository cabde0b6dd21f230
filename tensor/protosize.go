package tensor

import (
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
)

var errProtoDepth = fmt.Errorf("%w: variants nest more than %d deep, or contain themselves", ErrLimit, maxProtoDepth)

// ProtoSize returns the length of what [MarshalProto] would write, or the error
// that it would return.
func ProtoSize(t *Tensor) (int, error) {
	var e protoEncoder
	size, err := e.tensorSize(t, 0)
	if err != nil {
		return 0, fmt.Errorf("tensor: proto size: %w", err)
	}
	return size, nil
}

// nestedSpan identifies a variant tensor's elements at one depth.
type nestedSpan struct {
	variantSpan
	depth int
}

// valueField returns the field that holds a tensor's fixed-width elements, and
// whether they go there as varints.
func (e *protoEncoder) valueField(t *Tensor, depth int) (tag wire.Tag, varints bool) {
	field := typedFields[t.DType()]
	if depth == 0 && !e.typed || depth > 0 && field.varints() && t.NumElements() > maxVarints {
		return tagContent, false
	}
	return field.packed(), field.varints()
}

func fieldSize(tag wire.Tag, payload int) int {
	if int(tag)|payload < 0x80 {
		return 2 + payload
	}
	return protowire.SizeVarint(uint64(tag)) + protowire.SizeBytes(payload)
}

// tensorSize returns the size of t's TensorProto, or why it cannot be written.
func (e *protoEncoder) tensorSize(t *Tensor, depth int) (int, error) {
	if err := t.array().Acquire(); err != nil {
		return 0, err
	}
	values, err := e.valuesSize(t, depth)
	t.array().Release()
	if err != nil {
		return 0, err
	}
	size := 2 + fieldSize(tagShape, wire.ShapeSize(t.dims())) + values
	if size > maxProtoSize {
		return 0, errProtoSize
	}
	return size, nil
}

func (e *protoEncoder) valuesSize(t *Tensor, depth int) (size int, err error) {
	switch dt := t.DType(); {
	case dt == Variant:
		return e.variantsSize(t, depth)
	case t.NumElements() == 0:
		return 0, nil
	case dt == String:
		for _, s := range storage.Elements[string](t.array()) {
			size += fieldSize(tagStringVal, len(s))
		}
		e.work += t.NumElements()
		return size, nil
	}
	tag, varints := e.valueField(t, depth)
	if !varints {
		return fieldSize(tag, len(t.bytes())), nil
	}
	e.work += t.NumElements()
	for from := 0; from < t.NumElements(); from += maxVarints {
		size += varintsSize(varintsOf(t, from, &e.varints))
	}
	return fieldSize(tag, size), nil
}

func varintsSize(values []uint64) (size int) {
	for _, v := range values {
		size += protowire.SizeVarint(v)
	}
	return size
}

func (e *protoEncoder) variantsSize(t *Tensor, depth int) (int, error) {
	if depth >= maxProtoDepth {
		return 0, errProtoDepth
	}
	span := nestedSpan{variantSpan{t.layout().Data, t.NumElements()}, depth}
	if size, ok := e.sizes[span]; ok || span.n == 0 {
		return size, nil
	}
	size, workBefore := 0, e.work
	elements := storage.Elements[VariantData](t.array())
	for i := range elements {
		n, err := e.variantSize(&elements[i], depth)
		if err != nil {
			return 0, err
		}
		if size += protowire.SizeBytes(n); size > maxProtoSize {
			return 0, errProtoSize
		}
	}
	if depth == 0 && !e.typed {
		return fieldSize(tagContent, size), nil
	}
	size += len(elements) // a tag each
	const worthKeeping = 256
	if e.work-workBefore > worthKeeping {
		if e.sizes == nil {
			e.sizes = map[nestedSpan]int{}
		}
		e.sizes[span] = size
	}
	return size, nil
}

func (e *protoEncoder) variantSize(v *VariantData, depth int) (size int, err error) {
	if !utf8.ValidString(v.TypeName) {
		return 0, errTypeName
	}
	if v.TypeName != "" {
		size += fieldSize(tagTypeName, len(v.TypeName))
	}
	if len(v.Metadata) > 0 {
		size += fieldSize(tagMetadata, len(v.Metadata))
	}
	e.work += 1 + len(v.Tensors)
	for i, nested := range v.Tensors {
		n, err := e.tensorSize(nested, depth+1)
		if err != nil {
			return 0, insideVariant(v.TypeName, i, err)
		}
		if size += fieldSize(tagTensors, n); size > maxProtoSize {
			return 0, errProtoSize
		}
	}
	return size, nil
}
