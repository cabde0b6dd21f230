package cbridge

// #include "shim.h"
import "C"

import (
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Plan names what one run feeds, fetches and executes.
type Plan struct {
	Inputs, Outputs []Output
	Targets         []Operation
	MayBlock        bool // a run can wait in a queue that other runs wait in
}

// Hold is something to give up when TensorFlow has let go of a Frame's feeds.
type Hold interface{ Drop() }

// Frame carries one run. Set each of the Plan's inputs once, call Run at most
// once, read the results if it succeeded, and always call Finish.
type Frame struct {
	Metadata *[]byte // if set, Run stores its serialized RunMetadata there

	plan  *Plan
	arena arena
	holds []Hold

	spares   *Spares // where refilled came from
	refilled []spare

	// These lie in the arena, where C reads and writes them.
	c             *C.tb_frame
	feeds         []C.tb_feed
	feedTensors   []*C.TF_Tensor
	results       []C.tb_result
	resultTensors []*C.TF_Tensor
}

var frames = sync.Pool{New: func() any { return new(Frame) }}

// NewFrame returns a Frame for one run of plan.
func NewFrame(plan *Plan) *Frame {
	live.objects.Add(1)
	f := frames.Get().(*Frame)
	f.plan = plan
	f.feeds = takeZeroed[C.tb_feed](&f.arena, len(plan.Inputs))
	f.feedTensors = takeZeroed[*C.TF_Tensor](&f.arena, len(plan.Inputs))
	f.results = takeZeroed[C.tb_result](&f.arena, len(plan.Outputs))
	f.resultTensors = takeZeroed[*C.TF_Tensor](&f.arena, len(plan.Outputs))
	f.c = &takeZeroed[C.tb_frame](&f.arena, 1)[0]
	*f.c = C.tb_frame{
		loans: 1,
		feeds: address(f.feeds), feed_tensors: address(f.feedTensors), feed_count: C.int32_t(len(f.feeds)),
		results: address(f.results), result_tensors: address(f.resultTensors), result_count: C.int32_t(len(f.results)),
	}
	if plan.MayBlock {
		f.c.may_block = 1
	}
	return f
}

func address[T any](s []T) C.uintptr_t {
	return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(s))))
}

// Lend makes input i read feed's Bytes in place, if they are aligned to 64
// bytes; TensorFlow copies them if not. They must not be empty.
func (f *Frame) Lend(i int, feed *Feed) {
	f.arena.pinner.Pin(&feed.Bytes[0])
	f.set(i, feed, unsafe.Pointer(&feed.Bytes[0]), len(feed.Bytes), C.TB_LENT)
}

// Copy makes input i a copy of feed, and returns the bytes copied. If
// TensorFlow could keep it beyond the run, say so: then the copy is TensorFlow's
// own, and keeps neither the Frame nor its other feeds waiting. Strings that it
// could keep need [NewTensor].
func (f *Frame) Copy(i int, feed *Feed, couldBeKept bool) (int, error) {
	size := feed.size()
	if couldBeKept || size > maxArena/2 {
		block, err := feed.toNative(size)
		if err != nil {
			return 0, err
		}
		f.set(i, feed, block, size, C.TB_GIVEN)
		return size, nil
	}
	block := f.arena.take(size)
	feed.copyTo(unsafe.Slice((*byte)(block), size))
	f.set(i, feed, block, size, C.TB_LENT)
	return size, nil
}

// Borrow makes input i a Tensor, which must outlive the Frame: see [Frame.Keep].
func (f *Frame) Borrow(i int, t *Tensor) {
	f.feeds[i].mode = C.TB_BORROWED
	f.feedTensors[i] = t.c
}

func (f *Frame) set(i int, feed *Feed, data unsafe.Pointer, size int, mode C.int32_t) {
	dims := unsafe.Slice((*int64)(f.arena.take(8*len(feed.Shape))), len(feed.Shape))
	copy(dims, feed.Shape)
	f.feeds[i] = C.tb_feed{
		data: C.uintptr_t(uintptr(data)), size: C.size_t(size), mode: mode,
		dtype: C.int32_t(feed.DType), dims: address(dims), rank: C.int32_t(len(dims)),
	}
}

// Keep drops h when the Frame is finished and the last deleter has run.
func (f *Frame) Keep(h Hold) { f.holds = append(f.holds, h) }

// KeepToOneThread has the ops of an inline run do their work themselves, if the library allows.
func (f *Frame) KeepToOneThread() { f.c.one_thread = 1 }

// Run calls TF_SessionRun with serialized RunOptions, which may be empty.
func (f *Frame) Run(s *Session, options []byte) error {
	var metadata *C.TF_Buffer
	if f.Metadata != nil {
		metadata = C.tb_TF_NewBuffer()
		defer C.tb_TF_DeleteBuffer(metadata)
	}
	status := C.tb_run(f.c, s.c, first(options), C.size_t(len(options)),
		first(f.plan.Inputs), first(f.plan.Outputs), first(f.plan.Targets), C.int(len(f.plan.Targets)), metadata)
	if status != nil {
		return consumeStatus(status)
	}
	if metadata != nil {
		*f.Metadata = C.GoBytes(metadata.data, C.int(metadata.length))
	}
	return nil
}

// Result describes output i, until Finish.
func (f *Frame) Result(i int) Value { return valueOf(f.resultTensors[i], &f.results[i]) }

// Take hands output i to the caller. Outputs can alias feeds, so every feed must
// have been borrowed or copied as one that could be kept.
func (f *Frame) Take(i int) *Tensor {
	t := f.resultTensors[i]
	f.resultTensors[i] = nil
	return adopt(t)
}

// Finish deletes the run's tensors. The Frame must not be used afterwards.
func (f *Frame) Finish() {
	C.tb_finish(f.c)
	if f.spares != nil {
		f.returnSpares()
	}
	loans := (*int64)(&f.c.loans)
	if atomic.LoadInt64(loans) == 1 {
		f.recycle()
		return
	}
	// The handle must be in place before a deleter can find itself the last.
	handle := cgo.NewHandle(f)
	f.c.handle = C.uintptr_t(handle)
	if atomic.AddInt64(loans, -1) == 0 {
		handle.Delete()
		f.recycle()
	}
}

//export tensorbridgeLoanEnded
func tensorbridgeLoanEnded(id C.uintptr_t) {
	handle := cgo.Handle(id)
	f := handle.Value().(*Frame)
	handle.Delete()
	// The deleter's count in C orders this after Finish, but the race detector sees only Go's atomics.
	atomic.LoadInt64((*int64)(&f.c.loans))
	// Dropping a hold runs users' code, which must not block a TensorFlow
	// thread or panic above its stack.
	go f.recycle()
}

func (f *Frame) recycle() {
	f.arena.reset()
	for _, h := range f.holds {
		h.Drop()
	}
	clear(f.holds)
	*f = Frame{arena: f.arena, holds: f.holds[:0]}
	frames.Put(f)
	live.objects.Add(-1)
}
