// Package floor runs TensorFlow from a loop in C, on tensors made beforehand: the
// least that a call through the C API can cost. It trusts its caller, and panics
// when TensorFlow fails.
package floor

// #cgo LDFLAGS: -ltensorflow
// #include "floor.h"
import "C"

import (
	"strings"
	"unsafe"
)

// Session is a loaded model or graph. It is not safe for concurrent use.
type Session struct {
	graph   *C.TF_Graph
	session *C.TF_Session
	status  *C.TF_Status
	owned   []unsafe.Pointer
	kept    []*C.TF_Tensor
}

// LoadModel loads the SavedModel in dir with a serialized ConfigProto.
func LoadModel(dir string, config []byte) *Session {
	return open(config, func(s *Session, options *C.TF_SessionOptions) {
		tag := s.text("serve")
		s.session = C.TF_LoadSessionFromSavedModel(options, nil, s.text(dir), &tag, 1, s.graph, nil, s.status)
	})
}

// LoadGraph starts a session on a serialized GraphDef.
func LoadGraph(graphDef, config []byte) *Session {
	return open(config, func(s *Session, options *C.TF_SessionOptions) {
		buffer := C.TF_NewBufferFromString(unsafe.Pointer(&graphDef[0]), C.size_t(len(graphDef)))
		defer C.TF_DeleteBuffer(buffer)
		importOptions := C.TF_NewImportGraphDefOptions()
		defer C.TF_DeleteImportGraphDefOptions(importOptions)
		C.TF_GraphImportGraphDef(s.graph, buffer, importOptions, s.status)
		s.check()
		s.session = C.TF_NewSession(s.graph, options, s.status)
	})
}

func open(config []byte, start func(*Session, *C.TF_SessionOptions)) *Session {
	s := &Session{graph: C.TF_NewGraph(), status: C.TF_NewStatus()}
	options := C.TF_NewSessionOptions()
	defer C.TF_DeleteSessionOptions(options)
	C.TF_SetConfig(options, unsafe.Pointer(unsafe.SliceData(config)), C.size_t(len(config)), s.status)
	s.check()
	start(s, options)
	s.check()
	return s
}

// Close frees the session and its calls.
func (s *Session) Close() error {
	C.TF_DeleteSession(s.session, s.status)
	C.TF_DeleteGraph(s.graph)
	C.TF_DeleteStatus(s.status)
	for _, t := range s.kept {
		C.TF_DeleteTensor(t)
	}
	for _, p := range s.owned {
		C.free(p)
	}
	return nil
}

func (s *Session) check() {
	if C.TF_GetCode(s.status) != C.TF_OK {
		panic("C floor: " + C.GoString(C.TF_Message(s.status)))
	}
}

// inC copies values to aligned C memory that lasts until the session's Close.
func inC[T any](s *Session, values []T) *T {
	size := uintptr(len(values)) * unsafe.Sizeof(values[0])
	p := C.aligned_alloc(64, C.size_t(size/64+1)*64)
	s.owned = append(s.owned, p)
	clear(unsafe.Slice((*byte)(p), size)) // the collector must not meet stale pointers
	copy(unsafe.Slice((*T)(p), len(values)), values)
	return (*T)(p)
}

func (s *Session) text(text string) *C.char {
	return (*C.char)(unsafe.Pointer(inC(s, append([]byte(text), 0))))
}

// Endpoint names an output of an operation.
type Endpoint struct {
	Op    string
	Index int
}

func (s *Session) resolve(endpoints []Endpoint) *C.TF_Output {
	outputs := make([]C.TF_Output, len(endpoints))
	for i, e := range endpoints {
		outputs[i] = C.TF_Output{oper: C.TF_GraphOperationByName(s.graph, s.text(e.Op)), index: C.int(e.Index)}
	}
	return inC(s, outputs)
}

// Value is a tensor, held in Data or, for strings, in Strings.
type Value struct {
	DType   int
	Shape   []int64
	Data    []byte
	Strings []string
	ready   *C.TF_Tensor
}

// Size returns the bytes of its elements.
func (v Value) Size() int {
	size := len(v.Data)
	for _, text := range v.Strings {
		size += len(text)
	}
	return size
}

// tensor copies a value to a tensor that lasts until the session's Close.
func (s *Session) tensor(v Value) *C.TF_Tensor {
	if v.ready != nil {
		return v.ready
	}
	data, size := unsafe.Pointer(inC(s, v.Data)), len(v.Data)
	if v.DType == C.TF_STRING {
		elements := unsafe.Slice(inC(s, make([]C.TF_TString, len(v.Strings))), len(v.Strings))
		text := unsafe.Pointer(s.text(strings.Join(v.Strings, "")))
		for i, element := range v.Strings {
			C.TF_StringAssignView(&elements[i], (*C.char)(text), C.size_t(len(element)))
			text = unsafe.Add(text, len(element))
		}
		data, size = unsafe.Pointer(&elements[0]), len(elements)*C.sizeof_TF_TString
	}
	t := C.floor_wrap(C.TF_DataType(v.DType), (*C.int64_t)(inC(s, v.Shape)), C.int(len(v.Shape)), data, C.size_t(size))
	s.kept = append(s.kept, t)
	return t
}

// Call is a run with its inputs ready in C memory.
type Call struct {
	session *Session
	c       *C.floor_call
}

// Prepare resolves the names and moves the values to C.
func (s *Session) Prepare(feeds []Endpoint, values []Value, fetches []Endpoint, targets []string) Call {
	operations := make([]*C.TF_Operation, len(targets))
	for i, name := range targets {
		operations[i] = C.TF_GraphOperationByName(s.graph, s.text(name))
	}
	fed := make([]*C.TF_Tensor, len(values))
	for i, v := range values {
		fed[i] = s.tensor(v)
	}
	c := inC(s, []C.floor_call{{
		session: s.session, status: s.status,
		inputs: C.int(len(feeds)), feeds: s.resolve(feeds), fed: inC(s, fed),
		outputs: C.int(len(fetches)), fetches: s.resolve(fetches), fetched: inC(s, make([]*C.TF_Tensor, len(fetches))),
		targets: C.int(len(targets)), operations: inC(s, operations),
	}})
	return Call{s, c}
}

// Run makes n calls. Each runs the session and deletes its outputs unread.
func (c Call) Run(n int) {
	C.floor_run(c.c, C.int(n), false)
	c.session.check()
}

// Keep makes one call and leaves its first output in TensorFlow, to be fed.
func (c Call) Keep() Value {
	out := c.once()
	c.session.kept = append(c.session.kept, out...)
	return Value{ready: out[0]}
}

func (c Call) once() []*C.TF_Tensor {
	C.floor_run(c.c, 1, true)
	c.session.check()
	return unsafe.Slice(c.c.fetched, c.c.outputs)
}

// Results makes one call and returns its outputs, without their shapes.
func (c Call) Results() []Value {
	var results []Value
	for _, t := range c.once() {
		v := Value{DType: int(C.TF_TensorType(t))}
		if v.DType == C.TF_STRING {
			elements := unsafe.Slice((*C.TF_TString)(C.TF_TensorData(t)), C.TF_TensorElementCount(t))
			for i := range elements {
				s := &elements[i]
				v.Strings = append(v.Strings, C.GoStringN(C.TF_StringGetDataPointer(s), C.int(C.TF_StringGetSize(s))))
			}
		} else {
			v.Data = C.GoBytes(C.TF_TensorData(t), C.int(C.TF_TensorByteSize(t)))
		}
		results = append(results, v)
		C.TF_DeleteTensor(t)
	}
	return results
}
