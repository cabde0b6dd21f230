package native

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// fastestForm returns the form of a variant's TensorProto that TensorFlow parses
// fastest. It may overwrite the start of proto.
//
// TensorFlow twice copies all of a tensor_content, into blocks so large that malloc maps
// them afresh. It copies a variant_val once and tensor by tensor, which wins if those are large.
func fastestForm(t *tensor.Tensor, proto []byte) []byte {
	const (
		largeTensor = 16 << 10
		inContent   = "\x08\x15\x12\x00\x22" // a scalar variant, and the tag of tensor_content
		inField     = "\x08\x15\x12\x00\x7a" // and that of variant_val
	)
	if len(proto) < largeTensor || string(proto[:len(inContent)]) != inContent {
		return proto
	}
	tensors := 0
	_ = eachVariant(t, func(v *tensor.VariantData) error { // t has just been read
		tensors += len(v.Tensors)
		return nil
	})
	if len(proto)/largeTensor < tensors {
		return proto
	}
	// The content is the element's length and then its bytes, which is what follows a field's tag.
	_, skipped := protowire.ConsumeVarint(proto[len(inContent):])
	proto = proto[skipped:]
	copy(proto, inField)
	return proto
}
