package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/bench/internal/floor"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A workload is a model and what to feed it.
type workload struct {
	name      string
	model     string // a folder in testdata/models
	generated bool   // the model is one of make_models.py's instead
	signature string // empty for the default
	inputs    func() []input
	copies    copies // those that the floor must make too
}

// An input is a Go slice, with each contender's way to make a tensor of it.
type input struct {
	name  string
	ours  func() *tensor.Tensor
	tfgo  func() *old.Tensor
	floor floor.Value
}

func newInput[T tensor.Element](name string, data []T, shape ...int64) input {
	in := input{name: name, floor: floor.Value{DType: int(tensor.DTypeOf[T]()), Shape: shape}}
	if texts, ok := any(data).([]string); ok {
		in.floor.Strings = texts
	} else {
		in.floor.Data = bytesOf(data)
	}
	in.ours = func() *tensor.Tensor { return must(tensor.FromSlice(data, shape)) }

	// tfgo gets the form that it converts fastest: rows for a small matrix, and
	// otherwise one flat slice.
	var value any = data
	reshape := len(shape) > 1
	if len(shape) == 1 {
		in.ours = func() *tensor.Tensor { return tensor.Vector(data) }
	} else if len(shape) == 2 && (shape[0] <= 8 || in.floor.Strings != nil) {
		value, reshape = slices.Collect(slices.Chunk(data, int(shape[1]))), false
	}
	in.tfgo = func() *old.Tensor {
		t := must(old.NewTensor(value))
		if reshape {
			check(t.Reshape(shape))
		}
		return t
	}
	return in
}

func bytesOf[T any](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data))*unsafe.Sizeof(data[0]))
}

func elements(shape []int64) int {
	n := 1
	for _, size := range shape {
		n *= int(size)
	}
	return n
}

// floats returns the same n numbers in [0, 1) every time.
func floats(n int) []float32 {
	random, data := rand.New(rand.NewPCG(1, uint64(n))), make([]float32, n)
	for i := range data {
		data[i] = random.Float32()
	}
	return data
}

// words returns n strings of 7 to 69 bytes.
func words(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf("%07d%s", i, strings.Repeat("w", i*31%63))
	}
	return texts
}

// ofFloats feeds a model whose one input, x, has this shape.
func ofFloats(model string, shape ...int64) workload {
	return workload{name: model + " " + shapeText(shape), model: model, inputs: func() []input {
		return []input{newInput("x", floats(elements(shape)), shape...)}
	}}
}

func shapeText(shape []int64) string { return strings.ReplaceAll(fmt.Sprint(shape), " ", ",") }

func ofStrings(n int) workload {
	return workload{name: fmt.Sprintf("text, %s strings", count(n)), model: "text", inputs: func() []input {
		return []input{newInput("x", words(n), int64(n))}
	}}
}

// ofFeatures feeds the wide model's 100 inputs.
func ofFeatures(batch int) workload {
	return workload{name: fmt.Sprintf("wide, 100 inputs of [%d]", batch), model: "wide", inputs: func() (inputs []input) {
		for feature := range slices.Chunk(floats(100*batch), batch) {
			inputs = append(inputs, newInput(fmt.Sprint("f", len(inputs)), slices.Clone(feature), int64(batch)))
		}
		return inputs
	}}
}

func (w workload) dir(s *fixture) string {
	if w.generated {
		return filepath.Join(generatedModels(s), w.model)
	}
	return s.path("testdata", "models", w.model)
}

func (w workload) called(suffix string) workload {
	w.name += ", " + suffix
	return w
}

func (w workload) through(signature string) workload {
	w.signature = signature
	return w.called(signature)
}

func generated(w workload) workload {
	w.generated = true
	return w
}

// unaligned is ofFloats with a slice that TensorFlow cannot share.
func unaligned(model string, shape ...int64) workload {
	w := ofFloats(model, shape...).called("unaligned")
	w.inputs = func() []input { return []input{newInput("x", floats(1 + elements(shape))[1:], shape...)} }
	return w.copying(copies{in: true})
}

func (w workload) copying(forced copies) workload {
	w.copies = forced
	return w
}

// owning adds the copy of the results to the floor.
func (w workload) owning() workload { return w.copying(copies{in: w.copies.in, out: true}) }

// count writes n with commas.
func count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
