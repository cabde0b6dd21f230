package native

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func optionalOf(parts ...*tensor.Tensor) tensor.VariantData {
	return tensor.VariantData{TypeName: wire.OptionalType, Metadata: []byte{1}, Tensors: parts}
}

func TestOnlyAScalarVariantOfLargeTensorsChangesForm(t *testing.T) {
	large, small := tensor.Vector(make([]float32, 1<<13)), tensor.Scalar[float32](1)
	for name, c := range map[string]struct {
		variant *tensor.Tensor
		want    func(*tensor.Tensor) ([]byte, error)
	}{
		"large":      {tensor.Scalar(optionalOf(large)), tensor.MarshalProtoFields},
		"small":      {tensor.Scalar(optionalOf(small)), tensor.MarshalProto},
		"many small": {tensor.Scalar(optionalOf(slices.Repeat([]*tensor.Tensor{small}, 5000)...)), tensor.MarshalProto},
		"a vector":   {tensor.Vector([]tensor.VariantData{optionalOf(large)}), tensor.MarshalProto},
	} {
		proto, err := tensor.MarshalProto(c.variant)
		require.NoError(t, err)
		want, err := c.want(c.variant)
		require.NoError(t, err)
		assert.True(t, slices.Equal(want, fastestForm(c.variant, proto)), name)
	}
}

func TestALargeVariantCrossesAtTheGreatestDepth(t *testing.T) {
	_, err := cbridge.Load()
	require.NoError(t, err)
	values := make([]float32, 1<<18)
	values[len(values)-1] = 7
	nested := tensor.Vector(values)
	for range 49 {
		nested = tensor.Scalar(optionalOf(nested))
	}
	parsed, _, err := parseInTensorFlow(nested)
	require.NoError(t, err)
	defer parsed.Delete()
	back, _, err := DecodeVariant(parsed, tensor.Limits{})
	require.NoError(t, err)
	assert.True(t, tensor.Equal(nested, back))
}
