package tfgocompat

import (
	"errors"
	"reflect"
	"unsafe"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// This file uses tfgo's private pointer to the TF_Tensor, because its public API
// cannot move half of its dtypes. For the others, that API takes 2 to 5 times as
// long on many strings, and 1.6 times to make a large numeric tensor, which the
// collector then frees too late.

// oldTensor is the memory of an old.Tensor.
type oldTensor struct {
	c     unsafe.Pointer
	shape []int64
}

// layoutIsKnown reports whether the tfgo in this program agrees with oldTensor.
var layoutIsKnown = func() bool {
	t := reflect.TypeFor[old.Tensor]()
	return t.NumField() == 2 && t.Field(1).Type == reflect.TypeFor[[]int64]() &&
		t.Field(0).Type.Kind() == reflect.Pointer && t.Field(0).Type.Elem().Name() == "_Ctype_struct_TF_Tensor"
}()

// nativeOf returns t's TF_Tensor, which lasts only as long as t is reachable.
func nativeOf(t *old.Tensor) unsafe.Pointer { return (*oldTensor)(unsafe.Pointer(t)).c }

// valueOf describes t, for as long as t is reachable.
func valueOf(t *old.Tensor) (cbridge.Value, error) {
	if err := ready(); err != nil {
		return cbridge.Value{}, err
	}
	if t == nil || nativeOf(t) == nil {
		return cbridge.Value{}, errors.New("it is nil or was not made by tfgo")
	}
	return cbridge.ValueAt(nativeOf(t)), nil
}

func ready() error {
	if !layoutIsKnown {
		return errors.New("this version of tfgo stores tensors in an unknown way")
	}
	_, err := cbridge.Load()
	return err
}

// newOldTensor returns a tfgo tensor that keeps the feed's shape, and owns a copy
// of its elements, which take size bytes.
func newOldTensor(feed *cbridge.Feed, size int) (*old.Tensor, error) {
	if err := ready(); err != nil {
		return nil, err
	}
	native, err := cbridge.NewTensor(feed)
	if err != nil {
		return nil, err
	}
	t := &owner{oldTensor: oldTensor{native.Pointer(), feed.Shape}, buffer: storage.NewBuffer(size, native.Delete)}
	return (*old.Tensor)(unsafe.Pointer(t)), nil
}

// owner is a tfgo tensor with a Buffer, which unlike a finalizer starts
// collections as native memory grows.
type owner struct {
	oldTensor
	buffer *storage.Buffer
}
