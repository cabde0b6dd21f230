package variant_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

func TestCheckRefusesHarmfulVariants(t *testing.T) {
	for _, c := range codectest.HarmfulVariants() {
		assert.ErrorContains(t, variant.Check(c.Tensor), c.Why, c.Name)
	}
}

func TestCheckPassesTheOtherTypesThatTensorFlowWrites(t *testing.T) {
	for _, c := range codectest.Others(t) {
		decoded, err := tensor.UnmarshalProto(c.Proto)
		require.NoError(t, err, c.Name)
		assert.NoError(t, variant.Check(decoded), c.Name)
	}
}

func TestCheckPassesWhatTensorFlowReadsOrReportsItself(t *testing.T) {
	unknown := codectest.Raw("example::Unknown", "01", tensor.Scalar("x"))
	for name, x := range map[string]*tensor.Tensor{
		"floats":                tensor.Vector([]float32{1}),
		"empty variant":         codectest.Raw("", ""),
		"no variants":           tensor.Vector([]tensor.VariantData{}),
		"int":                   codectest.Raw("int", "07000000"),
		"49 levels":             codectest.Nest(49, 1),
		"one tensor, many ways": codectest.Nest(12, 2),
		"unknown type":          unknown,
		"unknown type in a map": codectest.Raw(wire.MapType, "", tensor.Scalar("k"), unknown),
	} {
		assert.NoError(t, variant.Check(x), name)
	}
}

func FuzzCheckAndDecode(f *testing.F) {
	for _, c := range append(codectest.Written(f), codectest.Others(f)...) {
		f.Add([]byte(c.Proto))
	}
	for _, c := range codectest.HarmfulVariants() {
		if data, err := tensor.MarshalProto(c.Tensor); err == nil {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := tensor.Limits{MaxBytes: 1 << 18}.UnmarshalProto(data)
		if err != nil || x.DType() != tensor.Variant {
			return
		}
		values, err := variant.DecodeAll(x)
		if variant.Check(x) != nil {
			return
		}
		require.NoError(t, err, "what passes the check can be decoded")
		again, err := variant.EncodeAll(values, x.Shape())
		require.NoError(t, err)
		require.NoError(t, variant.Check(again))
		codectest.RequireSame(t, x, again)
	})
}
