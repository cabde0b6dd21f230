package cbridge

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"unsafe"
)

// Graph is a TF_Graph. It is safe for concurrent use.
type Graph struct{ c *C.TF_Graph }

// Operation is a node of a Graph, valid as long as the Graph.
type Operation struct{ c *C.TF_Operation }

// Output is one output of an Operation. Its layout is TF_Output's.
type Output struct {
	Operation Operation
	Index     int32
}

func (o Output) native() C.TF_Output { return C.TF_Output{oper: o.Operation.c, index: C.int(o.Index)} }

func nativeOutputs(outputs []Output) *C.TF_Output {
	return (*C.TF_Output)(unsafe.Pointer(unsafe.SliceData(outputs)))
}

// NewGraph returns an empty Graph.
func NewGraph() *Graph {
	live.objects.Add(1)
	return &Graph{C.tb_TF_NewGraph()}
}

// Delete frees the Graph, as soon as its sessions are deleted too.
func (g *Graph) Delete() {
	C.tb_TF_DeleteGraph(g.c)
	live.objects.Add(-1)
}

// Import adds the nodes and functions of a serialized GraphDef, with the nodes'
// names under prefix if it is not empty.
func (g *Graph) Import(graphDef []byte, prefix string) error {
	if len(graphDef) > math.MaxInt32 { // TensorFlow would cut the size to 32 bits
		return errors.New("a GraphDef must be under 2 GiB")
	}
	var texts cStrings
	defer texts.free()
	options := C.tb_TF_NewImportGraphDefOptions()
	defer C.tb_TF_DeleteImportGraphDefOptions(options)
	C.tb_TF_ImportGraphDefOptionsSetPrefix(options, texts.add(prefix))
	return withBuffer(graphDef, func(buffer *C.TF_Buffer, status *C.TF_Status) {
		C.tb_TF_GraphImportGraphDef(g.c, buffer, options, status)
	})
}

// Export returns the Graph as a serialized GraphDef.
func (g *Graph) Export() ([]byte, error) {
	return readBuffer(func(buffer *C.TF_Buffer, status *C.TF_Status) {
		C.tb_TF_GraphToGraphDef(g.c, buffer, status)
	})
}

// OpDef returns the serialized OpDef of a registered op or of a function in the Graph.
func (g *Graph) OpDef(opType string) ([]byte, error) {
	var texts cStrings
	defer texts.free()
	return readBuffer(func(buffer *C.TF_Buffer, status *C.TF_Status) {
		C.tb_TF_GraphGetOpDef(g.c, texts.add(opType), buffer, status)
	})
}

// Operation finds a node by name.
func (g *Graph) Operation(name string) (Operation, bool) {
	if strings.ContainsRune(name, 0) {
		return Operation{}, false
	}
	var texts cStrings
	defer texts.free()
	op := C.tb_TF_GraphOperationByName(g.c, texts.add(name))
	return Operation{op}, op != nil
}

// Name returns the Operation's name.
func (o Operation) Name() string { return C.GoString(C.tb_TF_OperationName(o.c)) }

// NumOutputs returns the number of the Operation's outputs.
func (o Operation) NumOutputs() int { return int(C.tb_TF_OperationNumOutputs(o.c)) }

// DType returns the Output's dtype. That of a reference is 100 above its value's.
func (o Output) DType() int32 { return int32(C.tb_TF_OperationOutputType(o.native())) }

// Shape returns what shape inference knows: -1 for an unknown dimension, and
// nil for an unknown rank.
func (g *Graph) Shape(o Output) ([]int64, error) {
	var dims []int64
	err := withStatus(func(status *C.TF_Status) {
		if rank := C.tb_TF_GraphGetTensorNumDims(g.c, o.native(), status); rank >= 0 {
			dims = make([]int64, rank)
			C.tb_TF_GraphGetTensorShape(g.c, o.native(), (*C.int64_t)(unsafe.SliceData(dims)), rank, status)
		}
	})
	return dims, err
}

// Input is one argument of a new operation.
type Input struct {
	Outputs []Output // exactly one, unless List is set
	List    bool
}

// OpSpec describes a new operation.
type OpSpec struct {
	Type, Name, Device string
	Inputs             []Input
	After              []Operation       // control dependencies
	Attrs              map[string][]byte // serialized AttrValues
}

// Add adds an operation to the Graph.
func (g *Graph) Add(spec OpSpec) (Operation, error) {
	var texts cStrings
	defer texts.free()
	desc := C.tb_TF_NewOperation(g.c, texts.add(spec.Type), texts.add(spec.Name))
	C.tb_TF_SetDevice(desc, texts.add(spec.Device))
	for _, input := range spec.Inputs {
		if input.List {
			C.tb_TF_AddInputList(desc, nativeOutputs(input.Outputs), C.int(len(input.Outputs)))
		} else {
			C.tb_TF_AddInput(desc, input.Outputs[0].native())
		}
	}
	for _, op := range spec.After {
		C.tb_TF_AddControlInput(desc, op.c)
	}
	var attrErr error
	for name, value := range spec.Attrs {
		attrErr = cmp.Or(attrErr, withStatus(func(status *C.TF_Status) {
			C.tb_TF_SetAttrValueProto(desc, texts.add(name), unsafe.Pointer(first(value)), C.size_t(len(value)), status)
		}))
	}
	// Finishing is the only way to free a description, even a faulty one.
	var op Operation
	err := withStatus(func(status *C.TF_Status) { op.c = C.tb_TF_FinishOperation(desc, status) })
	return op, cmp.Or(attrErr, err)
}

// AddGradients adds the operations that compute the derivative of y by each of
// xs, starting from dy, with names under prefix. Where no gradient flows, the
// result is the zero Output.
func (g *Graph) AddGradients(prefix string, y, dy Output, xs []Output) ([]Output, error) {
	var texts cStrings
	defer texts.free()
	gradients := make([]Output, len(xs))
	err := withStatus(func(status *C.TF_Status) {
		C.tb_TF_AddGradientsWithPrefix(g.c, texts.add(prefix), nativeOutputs([]Output{y}), 1,
			nativeOutputs(xs), C.int(len(xs)), nativeOutputs([]Output{dy}), status, nativeOutputs(gradients))
	})
	return gradients, err
}

// AddFunction adds all of body to the Graph's library, as a function.
func (g *Graph) AddFunction(name string, body *Graph, inputs, outputs []Output) error {
	var texts cStrings
	defer texts.free()
	return withStatus(func(status *C.TF_Status) {
		const allOperations = -1
		function := C.tb_TF_GraphToFunction(body.c, texts.add(name), 0, allOperations, nil,
			C.int(len(inputs)), nativeOutputs(inputs), C.int(len(outputs)), nativeOutputs(outputs), nil, nil, nil, status)
		if function != nil {
			defer C.tb_TF_DeleteFunction(function)
			C.tb_TF_GraphCopyFunction(g.c, function, nil, status)
		}
	})
}

// RegisteredOps returns the library's ops as a serialized OpList.
func RegisteredOps() []byte {
	buffer := C.tb_TF_GetAllOpList()
	defer C.tb_TF_DeleteBuffer(buffer)
	return C.GoBytes(buffer.data, C.int(buffer.length))
}

// RegisteredKernels returns an op's kernels as a serialized KernelList.
func RegisteredKernels(opType string) (list []byte, err error) {
	var texts cStrings
	defer texts.free()
	err = withStatus(func(status *C.TF_Status) {
		if buffer := C.tb_TF_GetRegisteredKernelsForOp(texts.add(opType), status); buffer != nil {
			defer C.tb_TF_DeleteBuffer(buffer)
			list = C.GoBytes(buffer.data, C.int(buffer.length))
		}
	})
	return list, err
}

// RunTargets runs operations with no feeds or fetches, under serialized
// RunOptions, and returns the serialized RunMetadata.
func (s *Session) RunTargets(targets []Operation, options []byte) (metadata []byte, err error) {
	_ = withBuffer(options, func(runOptions *C.TF_Buffer, _ *C.TF_Status) { // the run has a status of its own
		metadata, err = readBuffer(func(out *C.TF_Buffer, status *C.TF_Status) {
			C.tb_TF_SessionRun(s.c, runOptions, nil, nil, 0, nil, nil, 0,
				(**C.TF_Operation)(unsafe.Pointer(unsafe.SliceData(targets))), C.int(len(targets)), out, status)
		})
	})
	return metadata, err
}
