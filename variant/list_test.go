package variant_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

var pair = tensor.Vector([]float32{1, 2})

// listMetadata is what TensorFlow writes for each list.
var listMetadata = map[string]variant.List{
	"00 01 ffffffffffffffffff01 1801": {DType: tensor.Float32, Elements: []*tensor.Tensor{}},
	"00 03 05":                        {DType: tensor.Int32, ElementShape: tensor.Shape{}, Elements: []*tensor.Tensor{}, Bounded: true, MaxLen: 5},
	"00 03 ffffffffffffffffff01 120b08ffffffffffffffffff01 12020802": {
		DType: tensor.Int32, ElementShape: tensor.Shape{-1, 2}, Elements: []*tensor.Tensor{},
	},
	"02 00 02 01 ffffffffffffffffff01 12020802": {
		DType: tensor.Float32, ElementShape: tensor.Shape{2}, Elements: []*tensor.Tensor{nil, pair, nil},
	},
}

func TestListMetadataIsTensorFlows(t *testing.T) {
	for metadata, want := range listMetadata {
		data, err := want.EncodeVariant()
		require.NoError(t, err)
		assert.Equal(t, codectest.Unhex(metadata), data.Metadata)
		got := variant.List{Bounded: true, MaxLen: 9, ElementShape: tensor.Shape{9}}
		require.NoError(t, got.DecodeVariant(data))
		assert.Equal(t, want, got)
	}
}

func TestListReadsAFiveByteMinusOneAsUnbounded(t *testing.T) {
	var l variant.List
	require.NoError(t, variant.Decode(codectest.Raw(wire.ListType, "00 01 ffffffff0f"), &l))
	assert.False(t, l.Bounded)
}

func TestEncodingAListSaysWhatIsWrongWithIt(t *testing.T) {
	elements := []*tensor.Tensor{nil, pair}
	for want, l := range map[string]variant.List{
		"DType cannot be dtype(0)":                {Elements: elements},
		"element 1 of a list of int32 is float32": {DType: tensor.Int32, Elements: elements},
		"shape [2], which does not match [-1,2]":  {DType: tensor.Float32, ElementShape: tensor.Shape{-1, 2}, Elements: elements},
		"MaxLen must fit":                         {DType: tensor.Float32, Bounded: true, MaxLen: 1 << 31},
	} {
		_, err := variant.Encode(&l)
		assert.ErrorContains(t, err, want)
	}
}

func TestOptionalReadsAsTensorFlowDoes(t *testing.T) {
	var o variant.Optional
	require.NoError(t, variant.Decode(codectest.Raw(wire.OptionalType, "02", pair), &o))
	assert.True(t, o.Present)
	assert.Len(t, o.Components, 1)
	require.NoError(t, variant.Decode(codectest.Raw(wire.OptionalType, "00", pair), &o))
	assert.Equal(t, variant.Optional{}, o)
}

func TestAbsentOptionalWithComponentsIsNotEncoded(t *testing.T) {
	_, err := variant.Encode(&variant.Optional{Components: []*tensor.Tensor{pair}})
	assert.ErrorContains(t, err, "not present")
}

func FuzzListAndOptionalMetadata(f *testing.F) {
	for metadata := range listMetadata {
		f.Add(codectest.Unhex(metadata), uint8(1))
	}
	f.Add([]byte{1}, uint8(2))
	f.Fuzz(func(t *testing.T, metadata []byte, set uint8) {
		tensors := slices.Repeat([]*tensor.Tensor{pair}, int(set%8))
		for name, v := range map[string][2]variant.Value{
			wire.ListType:     {new(variant.List), new(variant.List)},
			wire.OptionalType: {new(variant.Optional), new(variant.Optional)},
		} {
			if v[0].DecodeVariant(tensor.VariantData{TypeName: name, Metadata: metadata, Tensors: tensors}) != nil {
				continue
			}
			data, err := v[0].EncodeVariant()
			require.NoError(t, err)
			require.NoError(t, v[1].DecodeVariant(data))
			require.Equal(t, v[0], v[1])
		}
	})
}
