package storage_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

func TestCopyAgreesWithTheBuiltIn(t *testing.T) {
	for _, n := range []int{0, 1, 2*storage.MinCopyPart - 1, 2 * storage.MinCopyPart, 5*storage.MinCopyPart + 3} {
		src := make([]byte, n+1)
		_, _ = rand.NewChaCha8([32]byte{}).Read(src)
		want, dst := bytes.Clone(src[:n]), make([]byte, n)
		assert.Equal(t, n, storage.Copy(dst, src))
		assert.True(t, bytes.Equal(want, dst), "%d bytes", n)
		storage.Copy(src[1:], src)
		assert.True(t, bytes.Equal(want, src[1:]), "%d overlapping bytes", n)
	}
}

func TestCopiesFillEveryDestination(t *testing.T) {
	var copies storage.Copies
	var want, got [][]byte
	for i, n := range []int{5, storage.MinCopyPart + 1, 0, 3 * storage.MinCopyPart, 70_000} {
		src := make([]byte, n)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(src)
		want, got = append(want, src), append(got, make([]byte, n))
		copies.Add(got[i], storage.New(storage.Layout{DType: 4, Data: unsafe.Pointer(unsafe.SliceData(src)), Len: n}, nil))
	}
	copies.Finish()
	assert.True(t, slices.EqualFunc(want, got, bytes.Equal))
}
