package tensor

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Tensor is an array of elements of one dtype, in row-major order. Its dtype
// and shape never change. It is safe for concurrent use, provided that nobody
// writes its elements while others read them.
type Tensor storage.Array

var (
	// ErrClosed reports the use of a tensor, or anything else, after its Close.
	ErrClosed = storage.ErrClosed
	// ErrOpaque reports a read of a tensor whose value stayed in TensorFlow.
	ErrOpaque = storage.ErrOpaque
)

func (t *Tensor) array() *storage.Array { return (*storage.Array)(t) }

var noLayout storage.Layout

// layout lets a nil Tensor describe itself as empty.
func (t *Tensor) layout() *storage.Layout {
	if t == nil {
		return &noLayout
	}
	return t.array().Layout()
}

// DType returns the element type.
func (t *Tensor) DType() DType { return DType(t.layout().DType) }

// Shape returns a copy of the dimensions.
func (t *Tensor) Shape() Shape { return append(Shape{}, t.layout().Shape...) }

// NumElements returns the number of elements, which is 1 for a scalar.
func (t *Tensor) NumElements() int { return t.layout().Len }

// NumBytes returns the size of the elements. For strings that is the sum of
// their lengths, and for variants it is 0.
func (t *Tensor) NumBytes() int {
	if t.DType() != String {
		return t.NumElements() * t.DType().Size()
	}
	if t.array().Acquire() != nil {
		return 0
	}
	defer t.array().Release()
	total := 0
	for _, s := range storage.Elements[string](t.array()) {
		total += len(s)
	}
	return total
}

// Close gives up this tensor's hold on its storage. Tensors in Go memory do not
// need it. Foreign memory is released when every tensor that shares it is
// closed and no call or view is using it. Close can be repeated, and is safe
// during a call. Its only error is a panic in the release callback.
func (t *Tensor) Close() error {
	if err := t.array().Close(); err != nil {
		return fmt.Errorf("tensor: close: %w", err)
	}
	return nil
}

// Share returns a new tensor on the same storage. Closing either leaves the
// other usable.
func (t *Tensor) Share() (*Tensor, error) {
	if err := t.array().AcquireAny(); err != nil {
		return nil, fmt.Errorf("tensor: share: %w", err)
	}
	defer t.array().Release()
	shared := new(storage.Array)
	shared.Init(*t.layout())
	return (*Tensor)(shared), nil
}
