package tensor_test

import (
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func fixedWidthDTypes() (dtypes []tensor.DType) {
	for dt := range tensor.DType(64) {
		if dt.Size() > 0 {
			dtypes = append(dtypes, dt)
		}
	}
	return dtypes
}

func misalignedCopy(t *tensor.Tensor) *tensor.Tensor {
	data := storage.Alloc(t.NumBytes() + 1)[1:]
	sure(0, tensor.ViewBytes(t, func(b []byte) error {
		copy(data, b)
		return nil
	}))
	return sure(tensor.FromBuffer(t.DType(), t.Shape(), data, nil))
}

// foreignBytes returns a vector of 1, 2, 3, 4 whose release counts itself and
// then overwrites the memory, as its next user would.
func foreignBytes() (*tensor.Tensor, *atomic.Int32) {
	data, releases := []byte{1, 2, 3, 4}, new(atomic.Int32)
	return sure(tensor.FromBuffer(tensor.Uint8, tensor.Shape{4}, data, func() {
		releases.Add(1)
		for i := range data {
			data[i] = 0xee
		}
	})), releases
}

// opaqueVector returns a tensor as package tf makes one for a value that stays in
// TensorFlow.
func opaqueVector() *tensor.Tensor {
	owner := storage.NewBuffer(0, func() {})
	defer owner.Drop()
	owner.Native = new(int)
	return (*tensor.Tensor)(storage.New(storage.Layout{DType: int32(tensor.Uint8), Len: 4, Buffer: owner}, []int64{4}))
}
