package tensor_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

var castData = sync.OnceValue(func() map[string]*tensor.Tensor {
	data := sure(os.ReadFile("testdata/casts.npz"))
	return sure(npy.ReadArchive(bytes.NewReader(data), int64(len(data))))
})

func vectorOfBytes(dt tensor.DType, data []byte) *tensor.Tensor {
	return sure(tensor.FromBuffer(dt, tensor.Shape{int64(len(data) / dt.Size())}, data, nil))
}

func castValues[T tensor.Element](t *tensor.Tensor) []T {
	return sure(tensor.Values[T](sure(tensor.Cast(t, tensor.DTypeOf[T]()))))
}

func TestCastAgreesWithTensorFlowAndMLDtypes(t *testing.T) {
	named := map[string]tensor.DType{}
	for _, dt := range fixedWidthDTypes() {
		named[dt.String()] = dt
	}
	cases := 0
	for key, both := range castData() {
		parts := strings.Split(key, "/")
		if parts[0] != "cast" {
			continue
		}
		cases++
		from, to, data := named[parts[1]], named[parts[2]], sure(tensor.Values[uint8](both))
		split := len(data) / (from.Size() + to.Size()) * from.Size()
		in, want := vectorOfBytes(from, data[:split]), vectorOfBytes(to, data[split:])
		// Printed, so that all NaNs are alike and 0 differs from -0.
		assert.Equal(t, want.String(), sure(tensor.Cast(in, to)).String(), "%s", in)
	}
	assert.Equal(t, 265, cases)
}

// checkSmallFloat takes T's values from ml_dtypes, and then tries both sides of
// every boundary between two of them.
func checkSmallFloat[T interface {
	tensor.SmallFloat
	Float32() float32
}](t *testing.T) {
	dt := tensor.DTypeOf[T]()
	values := sure(tensor.Values[float32](vectorOfBytes(tensor.Float32, sure(tensor.Values[uint8](castData()["values/"+dt.String()])))))
	patterns := make([]T, len(values))
	for i := range patterns {
		patterns[i] = T(i)
	}
	for i, got := range castValues[float32](tensor.Vector(patterns)) {
		for _, got := range []float32{got, T(i).Float32()} {
			if math.Float32bits(got) != math.Float32bits(values[i]) {
				require.True(t, math.IsNaN(float64(got)) && math.IsNaN(float64(values[i])), "%s %#x is %v, not %v", dt, i, values[i], got)
			}
		}
	}

	var doubles, wantDoubles, singles, wantSingles, wantWholes []float64
	var wholes []int64
	for i := 1; i < len(values) && values[i] > values[i-1] && values[i] <= math.MaxFloat32; i++ {
		low, high := float64(values[i-1]), float64(values[i])
		tie, even := (low+high)/2, float64(values[i&^1])
		for _, s := range []float64{1, -1} {
			want := []float64{s * low, s * even, s * high}
			doubles, wantDoubles = append(doubles, s*math.Nextafter(tie, 0), s*tie, s*math.Nextafter(tie, high)), append(wantDoubles, want...)
			singles = append(singles, s*float64(math.Nextafter32(float32(tie), 0)), s*tie, s*float64(math.Nextafter32(float32(tie), values[i])))
			wantSingles = append(wantSingles, want...)
			if high-low >= 2 && high <= 1<<63 {
				wholes, wantWholes = append(wholes, int64(s*tie)-int64(s), int64(s*tie), int64(s*tie)+int64(s)), append(wantWholes, want...)
			}
		}
	}
	check := func(in *tensor.Tensor, want []float64) {
		for i, got := range castValues[T](in) {
			if float64(got.Float32()) != want[i] {
				require.Fail(t, "rounded wrongly", "%s to %s gave %v, not %v", sure(in.Slice(i, i+1)), dt, got, want[i])
			}
		}
	}
	require.NotEmpty(t, doubles)
	check(tensor.Vector(doubles), wantDoubles)
	check(sure(tensor.Cast(tensor.Vector(singles), tensor.Float32)), wantSingles)
	check(tensor.Vector(wholes), wantWholes)
	for i, x := range doubles {
		if got := tensor.Round[T](x); float64(got.Float32()) != wantDoubles[i] {
			require.Fail(t, "rounded wrongly", "%v to %s gave %v", x, dt, got)
		}
	}
}

func TestSmallFloatsAreReadExactlyAndRoundedOnce(t *testing.T) {
	checkSmallFloat[tensor.F16](t)
	checkSmallFloat[tensor.BF16](t)
	checkSmallFloat[tensor.F8E5M2](t)
	checkSmallFloat[tensor.F8E4M3FN](t)
	checkSmallFloat[tensor.F8E4M3FNUZ](t)
	checkSmallFloat[tensor.F8E4M3B11FNUZ](t)
	checkSmallFloat[tensor.F8E5M2FNUZ](t)
	checkSmallFloat[tensor.F4E2M1FN](t)
}

func TestRoundingAtTheEndsOfTheRange(t *testing.T) {
	assert.Equal(t, tensor.F16(0x7bff), tensor.Round[tensor.F16](math.Nextafter(65520, 0)))
	assert.Equal(t, tensor.F16(0x7c00), tensor.Round[tensor.F16](65520))
	assert.Equal(t, tensor.F16(0x8000), tensor.Round[tensor.F16](-1e-300))
	assert.Equal(t, tensor.BF16(0x7f7f), tensor.Round[tensor.BF16](math.Nextafter(0x1.ffp127, 0)))
	assert.Equal(t, tensor.BF16(0xff80), tensor.Round[tensor.BF16](-1e300))
	assert.Equal(t, "448 NaN", fmt.Sprint(tensor.Round[tensor.F8E4M3FN](464), tensor.Round[tensor.F8E4M3FN](465)))
	assert.Equal(t, "-6 0", fmt.Sprint(tensor.Round[tensor.F4E2M1FN](math.Inf(-1)), tensor.Round[tensor.F4E2M1FN](math.NaN())))
	assert.Equal(t, "NaN", tensor.Round[tensor.BF16](math.Float64frombits(0x7ff0_0000_0000_0001)).String())

	const tie = 1<<63 + 1<<55
	assert.Equal(t, []tensor.BF16{0x5f00, 0x5f01, 0x5f80}, castValues[tensor.BF16](tensor.Vector([]uint64{tie, tie + 1, math.MaxUint64})))
	assert.Equal(t, []float32{1<<63 + 1<<40}, castValues[float32](tensor.Vector([]uint64{1<<63 + 1<<39 + 1})))
	assert.Equal(t, []float32{1<<62 + 1<<39}, castValues[float32](tensor.Vector([]int64{1<<62 + 1<<38 + 1})))
}

func TestFloatsOutOfAnIntegersRangeAreClamped(t *testing.T) {
	for _, dt := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.BFloat16} {
		in := sure(tensor.Cast(tensor.Vector([]float64{math.NaN(), math.Inf(1), -1e30, 1 << 63, -1 << 31, 256, -0.5}), dt))
		assert.Equal(t, []uint8{0, 255, 0, 255, 0, 255, 0}, castValues[uint8](in))
		assert.Equal(t, []tensor.I4{0, 7, -8, 7, -8, 7, 0}, castValues[tensor.I4](in))
		assert.Equal(t, []int32{0, math.MaxInt32, math.MinInt32, math.MaxInt32, math.MinInt32, 256, 0}, castValues[int32](in))
		assert.Equal(t, []int64{0, math.MaxInt64, math.MinInt64, math.MaxInt64, math.MinInt32, 256, 0}, castValues[int64](in))
		assert.Equal(t, []uint64{0, math.MaxUint64, 0, 1 << 63, 0, 256, 0}, castValues[uint64](in))
	}
}

func TestZeroAndOneSurviveEveryCastFromMisalignedMemory(t *testing.T) {
	want := make([]bool, 1100)
	for i := range want {
		want[i] = i%3 == 0
	}
	for _, from := range fixedWidthDTypes() {
		in := misalignedCopy(sure(tensor.Cast(tensor.Vector(want), from)))
		for _, to := range fixedWidthDTypes() {
			out := sure(tensor.Cast(in, to))
			require.False(t, out.SharesStorage(in))
			require.True(t, tensor.Equal(sure(tensor.Cast(tensor.Vector(want), tensor.Int32)), sure(tensor.Cast(out, tensor.Int32))), "%s to %s", from, to)
		}
	}
}

func TestALargeCastConvertsEveryElement(t *testing.T) {
	in, want := make([]int32, 700_001), make([]float64, 700_001)
	for i := range in {
		in[i], want[i] = int32(i), float64(i)
	}
	assert.True(t, tensor.Equal(tensor.Vector(want), sure(tensor.Cast(tensor.Vector(in), tensor.Float64))))
}

func TestOnlyNumbersAndBoolsCanBeCast(t *testing.T) {
	for _, dt := range []tensor.DType{tensor.String, tensor.Variant, tensor.Resource, 0, -1, 99} {
		_, err := tensor.Cast(tensor.Scalar(true), dt)
		assert.ErrorContains(t, err, "only numbers and bools")
	}
	_, err := tensor.Cast(tensor.Scalar("1"), tensor.Int32)
	assert.ErrorContains(t, err, "cast string to int32")
}

func BenchmarkCast(b *testing.B) {
	for _, n := range []int{64, 150_528, 4 << 20} {
		values := make([]float64, n)
		for i := range values {
			values[i] = 50 + 50*math.Sin(float64(i))
		}
		for _, pair := range [][2]tensor.DType{
			{tensor.Float32, tensor.Float16}, {tensor.Float16, tensor.Float32},
			{tensor.Float32, tensor.BFloat16}, {tensor.BFloat16, tensor.Float32},
			{tensor.Float32, tensor.Float8E4M3FN}, {tensor.Float64, tensor.Float16},
			{tensor.Float64, tensor.Float32}, {tensor.Uint8, tensor.Float32},
			{tensor.Float32, tensor.Int32}, {tensor.Int64, tensor.Int32},
		} {
			in := sure(tensor.Cast(tensor.Vector(values), pair[0]))
			b.Run(fmt.Sprintf("%d/%s/%s", n, pair[0], pair[1]), func(b *testing.B) {
				for b.Loop() {
					sure(tensor.Cast(in, pair[1]))
				}
			})
		}
	}
}
