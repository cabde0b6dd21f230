package variant_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

var oneTwo = tensor.Vector([]uint8{1, 2})

// foreign returns a tensor like oneTwo, whose release counts itself and spoils the memory.
func foreign(t *testing.T) (*tensor.Tensor, *atomic.Int32) {
	data, releases := []byte{1, 2}, new(atomic.Int32)
	x, err := tensor.FromBuffer(tensor.Uint8, tensor.Shape{2}, data, func() { clear(data); releases.Add(1) })
	require.NoError(t, err)
	return x, releases
}

func encodeOptional(t *testing.T, components ...*tensor.Tensor) *tensor.Tensor {
	encoded, err := variant.Encode(&variant.Optional{Present: true, Components: components})
	require.NoError(t, err)
	return encoded
}

func TestEncodedMapOutlivesChangesAndCloses(t *testing.T) {
	m, value := tensormap.New(), tensor.Vector([]uint8{1, 2})
	require.NoError(t, m.Set("a", value))
	encoded, err := variant.Encode(m)
	require.NoError(t, err)
	require.NoError(t, m.Set("b", value))
	m.Delete("a")
	require.NoError(t, m.Close())
	require.NoError(t, value.Close())
	codectest.RequireSame(t, codectest.Raw("tensorflow::TensorMap", "", tensor.Scalar("a"), oneTwo), encoded)
}

func TestEncodeSharesElementsAndCopiesTheRest(t *testing.T) {
	elements := []uint8{0, 0}
	raw := &variant.Raw{TypeName: "x", Metadata: []byte{7}, Tensors: []*tensor.Tensor{tensor.Vector(elements)}}
	encoded, err := variant.Encode(raw)
	require.NoError(t, err)
	elements[0], elements[1], raw.Metadata[0], raw.Tensors[0] = 1, 2, 0, nil
	assert.True(t, tensor.Equal(codectest.Raw("x", "07", oneTwo), encoded))
}

func TestForeignMemoryIsReleasedWhenTheLastEncodingIsClosed(t *testing.T) {
	x, releases := foreign(t)
	inner := encodeOptional(t, x, x)
	outer := encodeOptional(t, inner)
	require.NoError(t, x.Close())
	require.NoError(t, inner.Close())
	codectest.RequireSame(t, encodeOptional(t, encodeOptional(t, oneTwo, oneTwo)), outer)
	assert.Zero(t, releases.Load())
	require.NoError(t, outer.Close())
	require.NoError(t, outer.Close())
	assert.EqualValues(t, 1, releases.Load())
}

func TestFailedEncodeHoldsNothing(t *testing.T) {
	x, releases := foreign(t)
	_, err := variant.Encode(&variant.Raw{TypeName: "x", Tensors: []*tensor.Tensor{x, nil}})
	assert.ErrorContains(t, err, `tensor 1 of "x": nil tensor`)
	require.NoError(t, x.Close())
	assert.EqualValues(t, 1, releases.Load())
}

func TestForgottenEncodingIsReleasedOnlyWhenItsTensorsAreUnreachableToo(t *testing.T) {
	x, releases := foreign(t)
	elements, err := tensor.Values[tensor.VariantData](encodeOptional(t, x))
	require.NoError(t, err)
	require.NoError(t, x.Close())
	released := func() bool { runtime.GC(); return releases.Load() == 1 }
	assert.Never(t, released, 50*time.Millisecond, 5*time.Millisecond)
	assert.True(t, tensor.Equal(oneTwo, elements[0].Tensors[0]))
	assert.Eventually(t, released, 10*time.Second, time.Millisecond)
}

func TestDecodedValueIsIndependentOfItsTensor(t *testing.T) {
	x, releases := foreign(t)
	encoded := encodeOptional(t, x, oneTwo)
	var first, second variant.Optional
	require.NoError(t, variant.Decode(encoded, &first))
	require.NoError(t, first.Components[1].Close())
	require.NoError(t, variant.Decode(encoded, &second))
	require.NoError(t, x.Close())
	require.NoError(t, encoded.Close())
	assert.EqualValues(t, 1, releases.Load())
	assert.True(t, tensor.Equal(oneTwo, second.Components[0]))
	assert.True(t, tensor.Equal(oneTwo, second.Components[1]))
}

func TestUnknownTypeEncodesBackUnchanged(t *testing.T) {
	for _, c := range codectest.Others(t) {
		x, err := tensor.UnmarshalProto(c.Proto)
		require.NoError(t, err)
		values, err := variant.DecodeAll(x)
		require.NoError(t, err)
		x, err = variant.EncodeAll(values, x.Shape())
		require.NoError(t, err)
		data, err := tensor.MarshalProto(x)
		require.NoError(t, err)
		assert.Equal(t, []byte(c.Proto), data, c.Name)
	}
}

func TestRegisterRefusesATakenNameAndMissingParts(t *testing.T) {
	newRaw := func() variant.Value { return new(variant.Raw) }
	assert.ErrorContains(t, variant.Register("tensorflow::TensorMap", newRaw), "already registered")
	assert.Error(t, variant.Register("", newRaw))
	assert.Error(t, variant.Register("example::NoFunction", nil))
}

func TestMisuseIsAnError(t *testing.T) {
	optional, closed := encodeOptional(t), encodeOptional(t)
	require.NoError(t, closed.Close())
	_, nilValue := variant.Encode(nil)
	_, nilList := variant.Encode((*variant.List)(nil))
	_, tooFew := variant.EncodeAll(nil, tensor.Shape{2})
	_, notScalar := variant.DecodeAny(tensor.Vector([]tensor.VariantData{}))
	assert.ErrorContains(t, nilValue, "nil value")
	assert.ErrorContains(t, nilList, "nil value")
	assert.ErrorContains(t, tooFew, "needs 2 values, got 0")
	assert.ErrorContains(t, notScalar, "use DecodeAll")
	assert.ErrorContains(t, variant.Decode(optional, nil), "nil value")
	assert.ErrorContains(t, variant.Decode(nil, new(variant.List)), "nil tensor")
	assert.ErrorContains(t, variant.Decode(oneTwo, new(variant.List)), "uint8, not variant")
	assert.ErrorContains(t, variant.Decode(optional, new(variant.List)), `is a "tensorflow::data::Optional", not a tensorflow::TensorList`)
	assert.ErrorIs(t, variant.Decode(closed, new(variant.Optional)), tensor.ErrClosed)
}
