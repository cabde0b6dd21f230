package variant

import (
	"errors"
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errAbsentComponents = errors.New("an optional that is not present has components, which TensorFlow would drop")

// Optional is a tensorflow::data::Optional, which Python calls
// tf.experimental.Optional: a value of any number of tensors, or none.
type Optional struct {
	Present    bool
	Components []*tensor.Tensor // empty unless Present
}

// EncodeVariant implements [Value].
func (o *Optional) EncodeVariant() (tensor.VariantData, error) {
	data := tensor.VariantData{TypeName: wire.OptionalType, Metadata: []byte{0}, Tensors: o.Components}
	if o.Present {
		data.Metadata[0] = 1
	} else if len(o.Components) > 0 {
		return tensor.VariantData{}, errAbsentComponents
	}
	return data, nil
}

// DecodeVariant implements [Value].
func (o *Optional) DecodeVariant(data tensor.VariantData) error {
	if err := wire.ExpectType(data.TypeName, wire.OptionalType); err != nil {
		return err
	}
	if len(data.Metadata) != 1 {
		return fmt.Errorf("an optional has one byte of metadata, not %d", len(data.Metadata))
	}
	*o = Optional{Present: data.Metadata[0] != 0}
	if o.Present {
		o.Components = data.Tensors
	}
	return nil
}

func checkOptional(data *tensor.VariantData) error {
	var o Optional
	if err := o.DecodeVariant(*data); err != nil {
		return err
	}
	if len(o.Components) != len(data.Tensors) {
		return errAbsentComponents
	}
	return nil
}
