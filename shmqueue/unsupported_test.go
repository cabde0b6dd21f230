//go:build !linux

package shmqueue

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOtherSystemsGetAClearError(t *testing.T) {
	_, err := Create("q", Config{MaxMessages: 1, MaxBytes: 1024})
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = Open("q")
	assert.ErrorContains(t, err, "needs Linux")
}
