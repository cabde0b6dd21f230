package tensor_test

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// sloppyAllocator hands out dirty, misaligned storage of extra more than it is asked.
type sloppyAllocator struct {
	extra, live int
	err         error
}

func (a *sloppyAllocator) Bytes(n int) ([]byte, func(), error) {
	return sloppyBlock(a, bytes.Repeat([]byte{0xee}, 1+n+a.extra)[1:])
}

func (a *sloppyAllocator) Strings(n int) ([]string, func(), error) {
	return sloppyBlock(a, slices.Repeat([]string{"stale"}, n+a.extra))
}

func sloppyBlock[T any](a *sloppyAllocator, data []T) ([]T, func(), error) {
	if a.err != nil {
		return nil, nil, a.err
	}
	a.live++
	return data, func() { a.live-- }, nil
}

func fillWith[T tensor.Element](x *tensor.Tensor, v T) {
	sure(0, tensor.View(x, func(values []T) error {
		for i := range values {
			values[i] = v
		}
		return nil
	}))
}

func TestResizeReusesStorageThatIsLargeEnough(t *testing.T) {
	whole := tensor.Vector([]string{"a", "b", "c", "d"})
	small := sure(whole.Resize(tensor.Shape{1}))
	assert.Equal(t, 4, small.Capacity())
	again, larger := sure(small.Resize(tensor.Shape{2, 2})), sure(small.Resize(tensor.Shape{5}))
	assert.Equal(t, `string[2,2] [["a" "b"] ["c" "d"]]`, again.String())
	assert.Equal(t, `string[5] ["" "" "" "" ""]`, larger.String())
	assert.True(t, again.SharesStorage(whole))
	assert.False(t, larger.SharesStorage(whole))
	assert.True(t, sure(whole.Resize(tensor.Shape{0})).SharesStorage(whole))
}

func TestResizeNeverReachesMemoryThatTheTensorWasNotGiven(t *testing.T) {
	data := []int32{1, 2, 3, 4}
	for _, part := range []*tensor.Tensor{tensor.Vector(data[:2]), sure(tensor.Vector(data).Slice(0, 2))} {
		fillWith(sure(part.Resize(tensor.Shape{3})), int32(9))
		assert.Equal(t, []int32{1, 2, 3, 4}, data)
	}
}

func TestSharesStorageMeansOverlapOrTheSameOpaqueValue(t *testing.T) {
	data := []int32{1, 2, 3, 4}
	x, opaque := tensor.Vector(data), opaqueVector()
	assert.True(t, x.SharesStorage(tensor.Vector(data[3:])))
	assert.True(t, opaque.SharesStorage(sure(opaque.Share())))
	assert.False(t, sure(x.Slice(0, 2)).SharesStorage(sure(x.Slice(2, 4))))
	closed := sure(x.Share())
	require.NoError(t, closed.Close())
	for _, other := range []*tensor.Tensor{nil, closed, sure(x.Clone()), opaqueVector()} {
		assert.False(t, x.SharesStorage(other) || other.SharesStorage(x) || opaque.SharesStorage(other))
	}
}

func TestClearZeroesOnlyTheTensorsOwnElements(t *testing.T) {
	numbers, words, variants := []int16{1, 2}, []string{"a", "b"}, []tensor.VariantData{{TypeName: "a"}, {TypeName: "b"}}
	for _, x := range []*tensor.Tensor{tensor.Vector(numbers), tensor.Vector(words), tensor.Vector(variants)} {
		require.NoError(t, sure(x.Resize(tensor.Shape{1})).Clear())
	}
	assert.Equal(t, []int16{0, 2}, numbers)
	assert.Equal(t, []string{"", "b"}, words)
	assert.Equal(t, []tensor.VariantData{{}, {TypeName: "b"}}, variants)
}

func TestAnAllocatorsStorageIsZeroedReusedAndGivenBack(t *testing.T) {
	for dt, capacity := range map[tensor.DType]int{tensor.Int32: 4, tensor.String: 11} {
		a := &sloppyAllocator{extra: 9}
		empty := sure(tensor.Allocate(a, dt, tensor.Shape{0}))
		assert.Zero(t, a.live)
		x := sure(empty.Resize(tensor.Shape{2}))
		require.Equal(t, capacity, x.Capacity())
		full := sure(x.Resize(tensor.Shape{int64(capacity)}))
		assert.True(t, tensor.Equal(sure(tensor.Zeros(dt, full.Shape())), full))
		assert.Equal(t, 1, a.live)
		grown := sure(x.Resize(tensor.Shape{100}))
		assert.Equal(t, 2, a.live)
		require.NoError(t, errors.Join(empty.Close(), x.Close(), full.Close(), grown.Close()))
		assert.Zero(t, a.live)
	}
}

func TestAnAllocatorsFailuresAreErrors(t *testing.T) {
	full, short := &sloppyAllocator{err: errors.New("full")}, &sloppyAllocator{extra: -1}
	for _, dt := range []tensor.DType{tensor.Int8, tensor.String} {
		assert.ErrorIs(t, errorOf(tensor.Allocate(full, dt, tensor.Shape{3})), full.err)
		assert.ErrorContains(t, errorOf(tensor.Allocate(short, dt, tensor.Shape{3})), "length of 3, got 2")
	}
	assert.Zero(t, short.live)
}

func TestWithoutAnAllocatorStorageComesFromTheHeap(t *testing.T) {
	for _, a := range []tensor.Allocator{nil, (*tensor.Pool)(nil), new(tensor.Pool), tensor.NewPool(-1)} {
		for _, dt := range []tensor.DType{tensor.Int8, tensor.String, tensor.Variant} {
			x := sure(tensor.Allocate(a, dt, tensor.Shape{3}))
			assert.True(t, tensor.Equal(sure(tensor.Zeros(dt, tensor.Shape{3})), x))
			assert.NoError(t, x.Close())
		}
	}
}

func TestThePoolNeverHandsOutStaleOrSharedData(t *testing.T) {
	pool := tensor.NewPool(8 << 10)
	var wg sync.WaitGroup
	for worker := range int64(4) {
		wg.Go(func() {
			for i := range int64(300) {
				shape := tensor.Shape{1 + (i*7+worker)%200}
				numbers, words := sure(tensor.Allocate(pool, tensor.Int64, shape)), sure(tensor.Allocate(pool, tensor.String, shape))
				for _, x := range []*tensor.Tensor{numbers, words} {
					full := sure(x.Resize(tensor.Shape{int64(x.Capacity())}))
					assert.True(t, tensor.Equal(sure(tensor.Zeros(x.DType(), full.Shape())), full))
					assert.NoError(t, full.Close())
				}
				fillWith(numbers, worker+1)
				fillWith(words, "secret")
				kept := sure(tensor.Values[string](words))
				assert.NoError(t, errors.Join(numbers.Close(), words.Close()))
				assert.Equal(t, "secret", kept[0])
			}
		})
	}
	wg.Wait()
}

func TestAFullPoolDropsWhatHasBeenIdleLongest(t *testing.T) {
	pool := tensor.NewPool(3072)
	get := func(n int) (*byte, func()) {
		data, release, err := pool.Bytes(n)
		require.NoError(t, err)
		require.Zero(t, uintptr(unsafe.Pointer(&data[0]))%64)
		return &data[0], release
	}
	var first []*byte
	var releases []func()
	for _, n := range []int{512, 1024, 2048, 4096} {
		block, release := get(n)
		first, releases = append(first, block), append(releases, release, release)
	}
	for _, release := range releases {
		release()
	}
	for i, c := range []struct {
		n      int
		reused bool
	}{{512, false}, {1000, true}, {2048, true}, {4096, false}} {
		block, _ := get(c.n)
		assert.Equal(t, c.reused, block == first[i], c.n)
	}
	block, _ := get(2048)
	assert.NotSame(t, first[2], block, "a second release must not add the block twice")
}

func TestAServingLoopOnThePoolAllocatesNoStorage(t *testing.T) {
	pool := tensor.NewPool(64 << 20)
	rows := int64(0)
	serve := func() {
		rows = rows%8 + 1
		numbers := sure(tensor.Allocate(pool, tensor.Float32, tensor.Shape{rows, 1 << 14}))
		words := sure(tensor.Allocate(pool, tensor.String, tensor.Shape{rows, 1 << 10}))
		sure(0, errors.Join(numbers.Close(), words.Close()))
	}
	for range 8 {
		serve()
	}
	const runs = 200
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	allocations := testing.AllocsPerRun(runs, serve)
	runtime.ReadMemStats(&after)
	assert.LessOrEqual(t, allocations, 16.0)
	assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/runs, uint64(1500), "the smallest tensor has 16 KiB")
}

func BenchmarkPool(b *testing.B) {
	pool := tensor.NewPool(64 << 20)
	for _, shape := range []tensor.Shape{{4}, {1, 224, 224, 3}} {
		for name, a := range map[string]tensor.Allocator{"pool": pool, "heap": nil} {
			b.Run(name+shape.String(), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					sure(0, sure(tensor.Allocate(a, tensor.Float32, shape)).Close())
				}
			})
		}
	}
}
