package storage_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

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

func TestSplitCoversEachIndexOnce(t *testing.T) {
	for _, n := range []int{0, 1, 5, 6, 7, 100, 1001} {
		visits := make([]byte, n)
		storage.Split(n, 3, func(from, to int) {
			for i := from; i < to; i++ {
				visits[i]++
			}
		})
		assert.Equal(t, bytes.Repeat([]byte{1}, n), visits)
	}
}
