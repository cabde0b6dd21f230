package main

import (
	"os"
	"sync"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	onnxRuntime  = "ONNX Runtime"
	onnxVariable = "TENSORBRIDGE_ONNXRUNTIME"
)

var startONNX = sync.OnceFunc(func() {
	check(os.Setenv("ORT_DISABLE_TELEMETRY", "1")) // or it reports its use over the network
	ort.SetSharedLibraryPath(os.Getenv(onnxVariable))
	check(ort.InitializeEnvironment(ort.WithLogLevelError()))
})

var onnxTypes = map[tensor.DType]ort.TensorElementDataType{
	tensor.Float32: ort.TensorElementDataTypeFloat,
	tensor.Int32:   ort.TensorElementDataTypeInt32,
}

// An onnxModel is a session of ONNX Runtime whose outputs are all float32.
type onnxModel struct {
	session *ort.DynamicAdvancedSession
	outputs int
}

// loadONNX uses the default options, apart from the number of threads if that is not 0.
func loadONNX(s *fixture, path string, inputs []input, outputs []string, threads int) onnxModel {
	startONNX()
	options := must(ort.NewSessionOptions())
	defer func() { check(options.Destroy()) }()
	check(options.SetIntraOpNumThreads(threads))
	var names []string
	for _, in := range inputs {
		names = append(names, in.name)
	}
	session := must(ort.NewDynamicAdvancedSession(path, names, outputs, options))
	s.later(func() { check(session.Destroy()) })
	return onnxModel{session, len(outputs)}
}

// calling wraps the Go slices, runs the session and reads the results, as the other contenders do.
func (m onnxModel) calling(inputs []input) contender {
	c := inGo(onnxRuntime, func(a *answer) {
		in, out := make([]ort.Value, len(inputs)), make([]ort.Value, m.outputs)
		for i := range inputs {
			v := inputs[i].floor
			in[i] = must(ort.NewCustomDataTensor(v.Shape, v.Data, onnxTypes[tensor.DType(v.DType)]))
		}
		check(m.session.Run(in, out))
		for _, v := range out {
			keep(a, v.(*ort.Tensor[float32]).GetData())
		}
		for _, v := range append(in, out...) {
			check(v.Destroy())
		}
	})
	c.spins = true
	return c
}
