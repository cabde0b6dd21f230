package tensor_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestEveryDTypeHasOneGoType(t *testing.T) {
	dtypes := []tensor.DType{
		tensor.DTypeOf[float32](), tensor.DTypeOf[float64](), tensor.DTypeOf[int32](), tensor.DTypeOf[uint8](),
		tensor.DTypeOf[int16](), tensor.DTypeOf[int8](), tensor.DTypeOf[string](), tensor.DTypeOf[complex64](),
		tensor.DTypeOf[int64](), tensor.DTypeOf[bool](), tensor.DTypeOf[tensor.QI8](), tensor.DTypeOf[tensor.QU8](),
		tensor.DTypeOf[tensor.QI32](), tensor.DTypeOf[tensor.BF16](), tensor.DTypeOf[tensor.QI16](), tensor.DTypeOf[tensor.QU16](),
		tensor.DTypeOf[uint16](), tensor.DTypeOf[complex128](), tensor.DTypeOf[tensor.F16](), tensor.Resource,
		tensor.DTypeOf[tensor.VariantData](), tensor.DTypeOf[uint32](), tensor.DTypeOf[uint64](), tensor.DTypeOf[tensor.F8E5M2](),
		tensor.DTypeOf[tensor.F8E4M3FN](), tensor.DTypeOf[tensor.F8E4M3FNUZ](), tensor.DTypeOf[tensor.F8E4M3B11FNUZ](),
		tensor.DTypeOf[tensor.F8E5M2FNUZ](), tensor.DTypeOf[tensor.I4](), tensor.DTypeOf[tensor.U4](),
		tensor.DTypeOf[tensor.I2](), tensor.DTypeOf[tensor.U2](), tensor.DTypeOf[tensor.F4E2M1FN](),
	}
	for i, dt := range dtypes {
		require.EqualValues(t, i+1, dt, "the list is in the order of TensorFlow's types.proto")
		if dt != tensor.Resource {
			zeros := sure(tensor.Zeros(dt, tensor.Shape{2, 3}))
			assert.True(t, tensor.Equal(zeros, sure(tensor.Of(sure(zeros.Nested())))), dt)
		}
	}
	assert.Equal(t, "dtype(-1)", tensor.DType(-1).String())
	assert.ErrorContains(t, errorOf(tensor.Zeros(tensor.Resource, nil)), "cannot hold resource")
}

func TestConstructorsRefuseImpossibleShapes(t *testing.T) {
	for want, shape := range map[string]tensor.Shape{
		"negative":     {2, -1},
		"overflows":    {1 << 40, 1 << 40, 0},
		"limit is 254": slices.Repeat(tensor.Shape{1}, 255),
	} {
		assert.ErrorContains(t, errorOf(tensor.Zeros(tensor.Int8, shape)), want)
		assert.ErrorContains(t, errorOf(tensor.FromSlice([]int8{}, shape)), want)
		assert.ErrorContains(t, errorOf(tensor.FromBuffer(tensor.Int8, shape, nil, nil)), want)
		assert.ErrorContains(t, errorOf(tensor.FromByteStrings(nil, shape)), want)
		assert.ErrorContains(t, errorOf(tensor.Allocate(tensor.NewPool(0), tensor.Int8, shape)), want)
		assert.ErrorContains(t, errorOf(tensor.Scalar(true).Resize(shape)), want)
	}
	assert.ErrorContains(t, errorOf(tensor.Zeros(tensor.String, tensor.Shape{1 << 60})), "too large")
	assert.ErrorContains(t, errorOf(tensor.FromSlice([]int8{1}, tensor.Shape{2})), "needs 2 elements, got 1")
	assert.ErrorContains(t, errorOf(tensor.FromBuffer(tensor.String, nil, nil, nil)), "not a fixed-width")
	assert.ErrorContains(t, errorOf(tensor.Values[int32](tensor.Scalar(int64(1)))), "holds int64, not int32")
}

func TestGoSlicesAreSharedAndShapesAreNot(t *testing.T) {
	data, shape := []int32{1, 2}, tensor.Shape{1, 2}
	x := sure(tensor.FromSlice(data, shape))
	data[0], shape[0], x.Shape()[1] = 7, 9, 9
	sure(tensor.Values[int32](x))[1] = 8
	assert.Equal(t, "int32[1,2] [[7 8]]", x.String())

	made, fill, err := tensor.Make[string](tensor.Shape{2})
	require.NoError(t, err)
	fill[1] = "abc"
	assert.Equal(t, `string[2] ["" "abc"]`, made.String())
	assert.Equal(t, 3, made.NumBytes())
}

func TestByteStringsAreCopied(t *testing.T) {
	data := [][]byte{[]byte("a\x00\xff"), nil, []byte("bc")}
	x := sure(tensor.FromByteStrings(data, tensor.Shape{3}))
	data[0][0] = 'z'
	assert.Equal(t, []string{"a\x00\xff", "", "bc"}, sure(tensor.Values[string](x)))
}

func TestAViewOfMisalignedMemoryIsWrittenBack(t *testing.T) {
	x, failure := misalignedCopy(tensor.Vector([]int64{1, 2})), errors.New("mine")
	assert.Same(t, failure, tensor.View(x, func(values []int64) error {
		values[1] = 5
		return failure
	}))
	assert.Equal(t, []int64{1, 5}, sure(tensor.Values[int64](x)))
}

// readers holds every operation that needs a tensor's elements.
var readers = map[string]func(*tensor.Tensor) error{
	"Values":    func(x *tensor.Tensor) error { return errorOf(tensor.Values[uint8](x)) },
	"View":      func(x *tensor.Tensor) error { return tensor.View(x, func([]uint8) error { return nil }) },
	"ViewBytes": func(x *tensor.Tensor) error { return tensor.ViewBytes(x, func([]byte) error { return nil }) },
	"Clone":     func(x *tensor.Tensor) error { return errorOf(x.Clone()) },
	"Nested":    func(x *tensor.Tensor) error { return errorOf(x.Nested()) },
	"Cast":      func(x *tensor.Tensor) error { return errorOf(tensor.Cast(x, tensor.Float32)) },
	"Stack":     func(x *tensor.Tensor) error { return errorOf(tensor.Stack(x, x)) },
	"Concat":    func(x *tensor.Tensor) error { return errorOf(tensor.Concat(tensor.Vector([]uint8{1}), x)) },
	"Reshape":   func(x *tensor.Tensor) error { return closeResult(x.Reshape(tensor.Shape{-1})) },
	"Slice":     func(x *tensor.Tensor) error { return closeResult(x.Slice(0, 1)) },
	"Resize":    func(x *tensor.Tensor) error { return closeResult(x.Resize(tensor.Shape{1})) },
}

func closeResult(x *tensor.Tensor, err error) error { return errors.Join(err, x.Close()) }

func TestUnreadableTensorsGiveErrorsEverywhere(t *testing.T) {
	closed, opaque := tensor.Vector([]uint8{1}), opaqueVector()
	require.NoError(t, closed.Close())
	for _, c := range []struct {
		x       *tensor.Tensor
		err     error
		printed string
	}{
		{nil, storage.ErrNil, "<nil>"},
		{new(tensor.Tensor), storage.ErrNil, "<nil>"},
		{closed, tensor.ErrClosed, "uint8[1] <closed>"},
		{opaque, tensor.ErrOpaque, "uint8[4] <held by TensorFlow>"},
	} {
		for name, read := range readers {
			assert.ErrorIs(t, read(c.x), c.err, name)
		}
		assert.ErrorIs(t, c.x.Clear(), c.err)
		assert.Equal(t, c.printed, c.x.String())
		assert.False(t, tensor.Equal(c.x, c.x))
		assert.Zero(t, c.x.Capacity())
		assert.NoError(t, c.x.Close())
	}
}

func TestForeignMemoryIsReleasedWithItsLastTensor(t *testing.T) {
	x, releases := foreignBytes()
	values, clone := sure(tensor.Values[uint8](x)), sure(x.Clone())
	holders := []*tensor.Tensor{x, sure(x.Share()), sure(x.Reshape(tensor.Shape{2, 2})), sure(x.Resize(tensor.Shape{1})), sure(x.Slice(1, 3))}
	for name, read := range readers {
		require.NoError(t, read(x), name)
	}
	require.Error(t, errorOf(tensor.Stack(x, tensor.Scalar("other"))))
	require.Error(t, errorOf(tensor.Values[int8](x)))
	for _, holder := range holders {
		assert.Zero(t, releases.Load())
		assert.NotContains(t, sure(tensor.Values[uint8](holder)), uint8(0xee))
		require.NoError(t, holder.Close())
		require.NoError(t, holder.Close())
	}
	assert.EqualValues(t, 1, releases.Load())
	assert.Equal(t, []uint8{1, 2, 3, 4}, values)
	assert.Equal(t, "uint8[4] [1 2 3 4]", clone.String())
}

func TestAViewOutlastsCloseAndAPanic(t *testing.T) {
	x, releases := foreignBytes()
	assert.PanicsWithValue(t, "mine", func() {
		_ = tensor.View(x, func(values []uint8) error {
			require.NoError(t, x.Close())
			assert.Equal(t, []uint8{1, 2, 3, 4}, values)
			panic("mine")
		})
	})
	assert.EqualValues(t, 1, releases.Load())
}

func TestCloseDuringAnyReadNeverExposesReleasedMemory(t *testing.T) {
	for range 200 {
		x, releases := foreignBytes()
		var wg sync.WaitGroup
		for _, read := range readers {
			wg.Go(func() {
				if err := read(x); err != nil {
					assert.ErrorIs(t, err, tensor.ErrClosed)
				}
				assert.Contains(t, []string{"uint8[4] [1 2 3 4]", "uint8[4] <closed>"}, x.String())
			})
		}
		require.NoError(t, x.Close())
		wg.Wait()
		require.EqualValues(t, 1, releases.Load())
	}
}

func TestAFailedFromBufferLeavesTheBufferWithTheCaller(t *testing.T) {
	_, err := tensor.FromBuffer(tensor.Int32, tensor.Shape{1}, make([]byte, 5), func() { t.Error("released") })
	assert.ErrorContains(t, err, "got 5 bytes")
}

func TestAPanicInAReleaseBecomesClosesError(t *testing.T) {
	x := sure(tensor.FromBuffer(tensor.Bool, nil, []byte{1}, func() { panic("mine") }))
	assert.ErrorContains(t, x.Close(), "mine")
	assert.NoError(t, x.Close())
}
