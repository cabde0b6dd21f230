package tensor_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// The bytes follow the field numbers of tensor.proto and protobuf's encoding.
func TestMarshalProtoFieldsUsesEachDTypesOwnField(t *testing.T) {
	for want, value := range map[string]*tensor.Tensor{
		"\x08\x01\x12\x00\x2a\x04\x00\x00\x40\x40":             tensor.Scalar[float32](3),
		"\x08\x09\x12\x04\x12\x02\x08\x02\x52\x03\x01\xac\x02": tensor.Vector([]int64{1, 300}),
		"\x08\x0a\x12\x00\x5a\x01\x01":                         tensor.Scalar(true),
		"\x08\x07\x12\x00\x42\x01a":                            tensor.Scalar("a"),
		"\x08\x15\x12\x00\x7a\x03\x0a\x01T":                    tensor.Scalar(tensor.VariantData{TypeName: "T"}),
	} {
		got, err := tensor.MarshalProtoFields(value)
		require.NoError(t, err)
		assert.Equal(t, []byte(want), got, value)
	}
}

func TestMarshalProtoFieldsKeepsTheOrderOfManyIntegers(t *testing.T) {
	got, err := tensor.MarshalProtoFields(tensor.Vector(slices.Repeat([]int16{1, 2, 300}, 200)))
	require.NoError(t, err)
	const header = "\x08\x05\x12\x05\x12\x03\x08\xd8\x04\x3a\xa0\x06" // int16[600], then 800 bytes of int_val
	assert.Equal(t, append([]byte(header), bytes.Repeat([]byte{1, 2, 0xac, 2}, 200)...), got)
}
