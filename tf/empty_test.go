package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

func TestVariantTensorWithNoElementsIsFedAndCopied(t *testing.T) {
	none := tensor.Vector([]tensor.VariantData{})
	devices, err := tf.OpenDevices(tf.WithCPUDevices(2))
	require.NoError(t, err)
	defer func() { require.NoError(t, devices.Close()) }()
	moved, err := devices.Copy(none, "CPU:1")
	require.NoError(t, err)
	assert.True(t, tensor.Equal(none, toHost(t, closeLater(t, moved))))

	repeat := signature(t, load(t, "unusual"), "repeat")
	for _, x := range []*tensor.Tensor{none, moved} {
		assert.True(t, tensor.Equal(none, call(t, repeat, tf.Tensors{"x": x, "picks": tensor.Vector([]int32{})})["y"]))
	}
}

func TestEmptyInputWhoseOtherDimensionsOverflowIsRefused(t *testing.T) {
	b := tf.NewBuilder()
	b.Named("y").Op("Sum", nil, b.Placeholder("x", tensor.Float32, nil), int32(0))
	s := sessionOn(t, builtGraph(t, b))
	x, _ := ramp(t, 0, 1<<40, 1<<40)
	_, err := s.Run(t.Context(), tf.Tensors{"x": x}, []string{"y"})
	requireInputError(t, err, "x", "overflow")
	x, _ = ramp(t, 0, 2)
	assert.Equal(t, []float32{0, 0}, fetchAs[float32](t, s, tf.Tensors{"x": x}, "y"))
}

func TestEmptyInputWithAHugeDimensionIsRefused(t *testing.T) {
	lstm := signature(t, load(t, "lstm"), "")
	x, _ := ramp(t, 0, 2_000_000_000, 8)
	_, err := lstm.Call(t.Context(), tf.Tensors{"x": x})
	requireInputError(t, err, "x", "1048576")
	x, _ = ramp(t, 0, 20, 8)
	call(t, lstm, tf.Tensors{"x": x})

	huge, _ := ramp(t, 0, 1<<20, 1<<20)
	m := tensormap.New()
	require.NoError(t, m.Set("k", huge))
	encoded, err := variant.Encode(m)
	require.NoError(t, err)
	_, err = load(t, "maps").Call(t.Context(), tf.Tensors{"m": encoded, "key": tensor.Scalar("k")})
	requireInputError(t, err, "m", "empty tensor")
}

func TestSignatureWithNoOutputsRunsForItsEffects(t *testing.T) {
	m := load(t, "effects")
	assert.Empty(t, call(t, signature(t, m, "add"), tf.Tensors{"x": tensor.Scalar[float32](2)}))
	assert.Empty(t, call(t, signature(t, m, "add", tf.ForcePool()), tf.Tensors{"x": tensor.Scalar[float32](3)}))
	assert.Equal(t, []float32{5}, values[float32](t, call(t, signature(t, m, "total"), nil)["y"]))
	_, err := m.Signature("reset")
	assert.ErrorContains(t, err, "make its function return a tensor")
}

func TestNilModelsAndSignaturesGiveErrors(t *testing.T) {
	in := tf.Tensors{"x": tensor.Vector([]float32{1})}
	for _, m := range []*tf.Model{nil, {}} {
		_, err := m.Call(t.Context(), in)
		require.ErrorContains(t, err, "nil model")
		assert.Empty(t, m.Signatures())
		require.NoError(t, m.Close())
	}
	for _, s := range []*tf.Signature{nil, {}} {
		_, err := s.Call(t.Context(), in)
		require.ErrorContains(t, err, "nil signature")
		require.ErrorContains(t, s.CallIndexed(t.Context(), nil, nil), "nil signature")
		assert.Empty(t, s.Inputs())
	}
	require.ErrorContains(t, signature(t, load(t, "affine"), "").CallView(t.Context(), in, nil), "is nil")
	assert.NoError(t, (*tf.Devices)(nil).Close())
}
