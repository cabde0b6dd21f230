package cbridge

// #include "shim.h"
import "C"

import (
	"slices"
	"sync"
	"unsafe"
)

// Spares keeps the TF_Tensors of one Plan's small feeds from run to run. Making
// and deleting one takes four mallocs, a quarter of a call with many inputs.
// The zero value is ready, and it is safe for concurrent use.
type Spares struct {
	mu      sync.Mutex
	idle    [][]spare // each by input
	deleted bool
}

// A spare fits one shape exactly: TensorFlow serializes a tensor's whole buffer.
type spare struct {
	tensor *C.TF_Tensor
	data   []byte
	dtype  int32
	shape  []int64
	missed int // the size of the last feed, if it did not fit
}

// Refill makes input i a copy of a small fixed-width feed, in a tensor from
// spares. It does nothing, and returns false, while the input's shape keeps
// changing. A tensor that TensorFlow keeps is left to it, and not used again.
func (f *Frame) Refill(i int, feed *Feed, spares *Spares) bool {
	if f.spares == nil {
		f.spares, f.refilled = spares, spares.take(len(f.feeds))
	}
	s := &f.refilled[i]
	if s.tensor == nil || s.dtype != feed.DType || !slices.Equal(s.shape, feed.Shape) {
		if s.tensor != nil && s.missed != len(feed.Bytes) {
			s.missed = len(feed.Bytes)
			return false
		}
		s.allocate(feed)
	}
	s.missed = 0
	copy(s.data, feed.Bytes)
	f.feeds[i].mode = C.TB_SPARE
	f.feedTensors[i] = s.tensor
	return true
}

func (s *spare) allocate(feed *Feed) {
	s.delete()
	s.dtype, s.shape = feed.DType, append(s.shape[:0], feed.Shape...)
	dims, size := (*C.int64_t)(unsafe.SliceData(s.shape)), len(feed.Bytes)
	s.tensor = C.tb_TF_AllocateTensor(C.TF_DataType(s.dtype), dims, C.int(len(s.shape)), C.size_t(size))
	s.data = unsafe.Slice((*byte)(C.tb_TF_TensorData(s.tensor)), size)
}

func (s *spare) delete() {
	if s.tensor != nil {
		C.tb_TF_DeleteTensor(s.tensor)
		s.tensor, s.data = nil, nil
	}
}

// returnSpares follows tb_finish, which deleted those that TensorFlow still shares.
func (f *Frame) returnSpares() {
	for i := range f.refilled {
		if f.feeds[i].mode == C.TB_SPARE && f.feedTensors[i] == nil {
			f.refilled[i].tensor, f.refilled[i].data = nil, nil
		}
	}
	f.spares.put(f.refilled)
}

func (s *Spares) take(inputs int) []spare {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return make([]spare, inputs)
	}
	set := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return set
}

// maxIdleSpares bounds what a burst of unfinished Frames leaves behind.
const maxIdleSpares = 256

func (s *Spares) put(set []spare) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deleted || len(s.idle) == maxIdleSpares {
		deleteSpares(set)
	} else {
		s.idle = append(s.idle, set)
	}
}

// Delete frees the idle tensors now, and those in use when their Frames finish.
func (s *Spares) Delete() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, set := range s.idle {
		deleteSpares(set)
	}
	s.idle, s.deleted = nil, true
}

func deleteSpares(set []spare) {
	for i := range set {
		set[i].delete()
	}
}
