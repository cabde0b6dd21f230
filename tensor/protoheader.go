package tensor

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/wire"
)

var (
	errNoDType  = errors.New("it has no dtype, so it is not a TensorProto")
	errResource = errors.New("a resource handle has no meaning outside TensorFlow")
	errTypeName = errors.New("a variant's type name is not UTF-8")
)

// protoHeader is what one pass over a TensorProto learns without copying. Fields
// may come in any order, so the values wait for a second pass.
type protoHeader struct {
	dtype   DType
	shape   Shape
	n       int    // elements in shape
	content []byte // tensor_content
	typed   []byte // the message from its first typed field on
	// If typed is a single field, as it mostly is, these hold it, to skip the second pass.
	onlyFieldTag wire.Tag
	onlyField    []byte

	strings, stringBytes, lastString int // string_val: its count, total length and last length
}

// parse reads message, and keeps the dimensions in scratch if they fit.
func (h *protoHeader) parse(message []byte, scratch Shape) (err error) {
	h.shape = scratch[:0]
	r := wire.NewReader(message)
	for start := 0; r.Next(); start = r.Offset() {
		switch r.Tag {
		case tagDType:
			h.dtype = DType(r.Value)
		case tagShape:
			if len(r.Payload()) == 0 {
				continue
			}
			// TensorFlow ignores unknown_rank here.
			if h.shape, _, err = wire.ParseShape(h.shape, r.Payload()); err != nil {
				return err
			}
		case tagContent:
			h.content = r.Payload()
		case tagStringVal:
			h.lastString = len(r.Payload())
			h.strings++
			h.stringBytes += h.lastString
			fallthrough
		default:
			if h.typed == nil {
				h.typed = message[start:]
				if r.Offset() == len(message) {
					h.onlyFieldTag, h.onlyField = r.Tag, r.Payload()
				}
			}
		}
	}
	switch {
	case r.Err() != nil:
		return r.Err()
	case h.dtype == 0:
		return errNoDType
	case h.dtype == Resource:
		return errResource
	case h.dtype.info().stride == 0:
		return fmt.Errorf("%s is unknown", h.dtype)
	}
	if h.n, err = h.shape.NumElements(); err != nil {
		return err
	}
	return h.checkContent()
}

// checkContent refuses a tensor_content that cannot match the shape, before any
// memory is allocated for it.
func (h *protoHeader) checkContent() error {
	size, width := len(h.content), h.dtype.Size()
	if size == 0 || h.n == 0 || h.n <= size && (width == 0 || h.n*width == size) {
		return nil
	}
	return h.contentMismatch()
}

func (h *protoHeader) contentMismatch() error {
	return fmt.Errorf("%d bytes of tensor_content do not hold a %s%s", len(h.content), h.dtype, h.shape.String())
}

// textSize bounds the total length of the strings stored in the message.
func (h *protoHeader) textSize() int {
	if len(h.content) > 0 {
		return len(h.content)
	}
	return h.stringBytes
}

// eachPayload calls fn with each string or encoded variant stored in the
// message, which may be fewer than its elements but never more.
func (h *protoHeader) eachPayload(fn func(i int, payload []byte) error) error {
	if len(h.content) > 0 && h.n > 0 {
		return h.eachInContent(fn)
	}
	r, want := wire.NewReader(h.typed), typedFields[h.dtype].single()
	for i := 0; i < h.n && r.Next(); {
		if r.Tag == want {
			if err := fn(i, r.Payload()); err != nil {
				return err
			}
			i++
		}
	}
	return nil
}

// eachInContent reads a tensor_content of all the lengths, then all the payloads.
func (h *protoHeader) eachInContent(fn func(i int, payload []byte) error) error {
	payloads, total := h.content, uint64(0)
	for range h.n {
		length, size := protowire.ConsumeVarint(payloads)
		if size < 0 || length > maxProtoSize {
			return h.contentMismatch()
		}
		payloads, total = payloads[size:], total+length
	}
	if total != uint64(len(payloads)) {
		return h.contentMismatch()
	}
	lengths := h.content
	for i := range h.n {
		length, size := protowire.ConsumeVarint(lengths)
		if err := fn(i, payloads[:length]); err != nil {
			return err
		}
		lengths, payloads = lengths[size:], payloads[length:]
	}
	return nil
}

// variantHeader is protoHeader's counterpart for a VariantTensorDataProto.
type variantHeader struct {
	message, typeName, metadata []byte
	tensors                     int
}

func (v *variantHeader) parse(message []byte) error {
	v.message = message
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagTypeName:
			if v.typeName = r.Payload(); !utf8.Valid(v.typeName) {
				return errTypeName
			}
		case tagMetadata:
			v.metadata = r.Payload()
		case tagTensors:
			v.tensors++
		}
	}
	return r.Err()
}

// eachTensor calls fn with each of the variant's TensorProtos.
func (v *variantHeader) eachTensor(fn func(i int, message []byte) error) error {
	r := wire.NewReader(v.message)
	for i := 0; r.Next(); {
		if r.Tag == tagTensors {
			if err := fn(i, r.Payload()); err != nil {
				return insideVariant(string(v.typeName), i, err)
			}
			i++
		}
	}
	return nil
}

// insideVariant says where in a variant err arose. An ErrLimit is returned as
// it is: it concerns the whole tensor, and its path could be very long.
func insideVariant(typeName string, i int, err error) error {
	if errors.Is(err, ErrLimit) {
		return err
	}
	return fmt.Errorf("tensor %d of %.80q: %w", i, typeName, err)
}
