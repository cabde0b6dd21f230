package cbridge

// #include "shim.h"
import "C"

import (
	"strings"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/storage"
)

const (
	dtypeFloat32 = 1
	dtypeString  = 7
)

// ErrNoMemory reports that malloc failed.
var ErrNoMemory = errs.Statusf(errs.ResourceExhausted, "out of native memory")

// Feed is a value in Go memory, to be made into a TF_Tensor. Its size must be
// what its dtype and shape call for: TensorFlow aborts on a bad shape.
type Feed struct {
	DType   int32
	Shape   []int64
	Bytes   []byte   // the elements, unless they are strings
	Strings []string // the elements, if they are
}

func (f *Feed) size() int {
	if f.DType == dtypeString {
		return stringsSize(f.Strings)
	}
	return len(f.Bytes)
}

func (f *Feed) copyTo(block []byte) {
	if f.DType == dtypeString {
		putStrings(block, f.Strings)
	} else {
		storage.Copy(block, f.Bytes)
	}
}

// toNative copies the feed to a block that must reach tb_give.
func (f *Feed) toNative(size int) (unsafe.Pointer, error) {
	block := C.tb_alloc(C.size_t(size))
	if block == nil {
		return nil, ErrNoMemory
	}
	f.copyTo(unsafe.Slice((*byte)(block), size))
	return block, nil
}

// Value describes a TF_Tensor. It points into that tensor, and is valid only
// as long.
type Value struct {
	DType int32
	Shape []int64
	Data  []byte // the elements of a fixed-width dtype
}

func valueOf(t *C.TF_Tensor, r *C.tb_result) Value {
	v := Value{DType: int32(r.dtype), Data: unsafe.Slice((*byte)(r.data), r.size)}
	if r.rank <= C.TB_INLINE_RANK {
		v.Shape = unsafe.Slice((*int64)(&r.dims[0]), r.rank)
		return v
	}
	v.Shape = make([]int64, r.rank)
	for d := range v.Shape {
		v.Shape[d] = int64(C.tb_TF_Dim(t, C.int(d)))
	}
	return v
}

// ValueAt describes a TF_Tensor that another binding owns.
func ValueAt(tensor unsafe.Pointer) Value {
	var description C.tb_result
	C.tb_describe((*C.TF_Tensor)(tensor), &description)
	return valueOf((*C.TF_Tensor)(tensor), &description)
}

// Text returns element i of a string tensor, in place.
func (v *Value) Text(i int) []byte { return textOf(unsafe.Pointer(&v.Data[i*tstringSize])) }

// ReadStrings fills dst with the first elements of a string tensor, as Go
// strings that share one allocation. It returns the bytes copied.
func (v *Value) ReadStrings(dst []string) int {
	size := 0
	for i := range dst {
		size += len(v.Text(i))
	}
	var all strings.Builder
	all.Grow(size)
	for i := range dst {
		start := all.Len()
		all.Write(v.Text(i))
		dst[i] = all.String()[start:]
	}
	return size
}

// Tensor is a TF_Tensor that points at no Go memory. It is safe for concurrent use.
type Tensor struct {
	c           *C.TF_Tensor
	description C.tb_result
}

func adopt(t *C.TF_Tensor) *Tensor {
	adopted := &Tensor{c: t}
	C.tb_describe(t, &adopted.description)
	live.objects.Add(1)
	live.bytes.Add(int64(adopted.description.size))
	return adopted
}

// NewTensor copies a feed to native memory. TensorFlow may keep, slice or change it.
func NewTensor(feed *Feed) (*Tensor, error) {
	dims := (*C.int64_t)(unsafe.SliceData(append([]int64{}, feed.Shape...)))
	if feed.DType == dtypeString {
		return newStrings(feed.Strings, dims, len(feed.Shape))
	}
	size := feed.size()
	block, err := feed.toNative(size)
	if err != nil {
		return nil, err
	}
	return adopt(C.tb_give(C.int32_t(feed.DType), dims, C.int(len(feed.Shape)), block, C.size_t(size))), nil
}

// newStrings gives each long string a block of its own from malloc, as TensorFlow
// does. It frees the text of those that it replaces, and of a slice that outlives
// its tensor.
func newStrings(values []string, dims *C.int64_t, rank int) (*Tensor, error) {
	size := len(values) * tstringSize
	block := C.tb_alloc(C.size_t(size))
	if block == nil {
		return nil, ErrNoMemory
	}
	putStrings(unsafe.Slice((*byte)(block), size), values)
	t := C.tb_give_strings(dims, C.int(rank), block, C.size_t(size))
	if t == nil {
		return nil, ErrNoMemory
	}
	for i, s := range values {
		if len(s) > maxSmall {
			copy(textOf(unsafe.Add(block, i*tstringSize)), s)
		}
	}
	return adopt(t), nil
}

// ParseTensor makes a Tensor from a serialized TensorProto. It is the only way
// to make a variant, and TensorFlow crashes on some malformed ones.
func ParseTensor(proto []byte) (*Tensor, error) {
	t := C.tb_TF_AllocateTensor(dtypeFloat32, nil, 0, 4)
	err := withBuffer(proto, func(buffer *C.TF_Buffer, status *C.TF_Status) {
		C.tb_TF_TensorFromProto(buffer, t, status)
	})
	if err != nil {
		C.tb_TF_DeleteTensor(t)
		return nil, err
	}
	return adopt(t), nil
}

// Value describes the Tensor.
func (t *Tensor) Value() Value { return valueOf(t.c, &t.description) }

// Pointer returns the TF_Tensor, for another binding to use until Delete.
func (t *Tensor) Pointer() unsafe.Pointer { return unsafe.Pointer(t.c) }

// Delete frees the Tensor. Whatever shares its buffer inside TensorFlow stays valid.
func (t *Tensor) Delete() {
	C.tb_TF_DeleteTensor(t.c)
	live.objects.Add(-1)
	live.bytes.Add(-int64(t.description.size))
}
