package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

var background = context.Background()

// A style is one of our ways to call a signature.
type style func(sig *tf.Signature, inputs []input) func(context.Context, *answer)

func feeds(inputs []input) tf.Tensors {
	in := make(tf.Tensors, len(inputs))
	for i := range inputs {
		in[inputs[i].name] = inputs[i].ours()
	}
	return in
}

// byName builds the tensors and their map, calls, and reads new slices.
func byName(sig *tf.Signature, inputs []input) func(context.Context, *answer) {
	outputs := sig.Outputs()
	return func(ctx context.Context, a *answer) {
		out := must(sig.Call(ctx, feeds(inputs)))
		for i := range outputs {
			read(a, out[outputs[i].Name])
		}
	}
}

// intoTensor has the output y written into a tensor of the caller's.
func intoTensor(sig *tf.Signature, inputs []input) func(context.Context, *answer) {
	y := must(sig.Call(background, feeds(inputs)))["y"]
	y = must(tensor.Zeros(y.DType(), y.Shape()))
	return func(ctx context.Context, a *answer) {
		check(sig.CallInto(ctx, feeds(inputs), tf.Tensors{"y": y}))
		read(a, y)
	}
}

// viewed sees the output y where TensorFlow left it.
func viewed(sig *tf.Signature, inputs []input) func(context.Context, *answer) {
	return func(ctx context.Context, a *answer) {
		check(sig.CallView(ctx, feeds(inputs), func(out tf.Tensors) error {
			return tensor.View(out["y"], func(y []float32) error {
				keep(a, y)
				return nil
			})
		}))
	}
}

// indexed reuses its input and output tensors, and builds nothing.
func indexed(sig *tf.Signature, inputs []input) func(context.Context, *answer) {
	var in []*tensor.Tensor
	tensors := feeds(inputs)
	for _, spec := range sig.Inputs() {
		in = append(in, tensors[spec.Name])
	}
	out := make([]*tensor.Tensor, len(sig.Outputs()))
	return func(ctx context.Context, a *answer) {
		check(sig.CallIndexed(ctx, in, out))
		keep(a, out)
	}
}

// withDeadline gives each call a new context, whose cost counts as ours.
func withDeadline(inner style) style {
	return func(sig *tf.Signature, inputs []input) func(context.Context, *answer) {
		call := inner(sig, inputs)
		return func(ctx context.Context, a *answer) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			call(ctx, a)
		}
	}
}

func (w workload) load(s *fixture) *tf.Signature {
	return must(opened(s, must(tf.LoadSavedModel(w.dir(s)))).Signature(w.signature))
}

func ourCalls(call func(context.Context, *answer)) []contender {
	return []contender{inGo(ours, func(a *answer) { call(background, a) })}
}

// beside times a style of ours beside tfgo and the C floor.
func (w workload) beside(how style, goals ...goal) row {
	return newRow(w.name, func(s *fixture) []contender {
		p := w.plan(s)
		return slices.Concat(ourCalls(how(w.load(s), p.inputs)), p.tfgoModels(w.dir(s)), p.modelFloors(s, w.dir(s), w.copies))
	}, goals...)
}

// overTfgo asks for ratio times tfgo's speed, and at least that of tfgo inline.
func overTfgo(ratio float64) []goal { return []goal{times(ratio, tfgo), times(1, tfgoInline)} }

func tiny() workload            { return ofFloats("affine", 4) }
func mlp(batch int64) workload  { return ofFloats("mlp", batch, 64) }
func pool(batch int64) workload { return ofFloats("pool", batch, 224, 224, 3) }
func largeResult() workload     { return ofFloats("affine", big[int64](1<<22)) }
func towers() workload          { return ofFloats("towers", big[int64](100_000)) }

func callRows(vary func(style) style) []row {
	return []row{
		tiny().beside(vary(byName), overTfgo(6)...),
		mlp(1).beside(vary(byName), overTfgo(1.8)...),
		ofFeatures(1).beside(vary(byName), overTfgo(3.5)...),
		pool(1).beside(vary(byName), overTfgo(4)...),
		pool(big[int64](32)).beside(vary(byName), overTfgo(10)...),
		ofStrings(10_000).beside(vary(byName), overTfgo(6)...),
		largeResult().called("new slice").beside(vary(byName), overTfgo(1.5)...),
		largeResult().called("caller's tensor").beside(vary(intoTensor), overTfgo(3)...),
		largeResult().called("viewed").beside(vary(viewed), overTfgo(5)...),
		towers().beside(vary(byName), overTfgo(0.95)...),
	}
}

var nearFloor = within(1.25, 1, cFloor)

func preparedRows() (rows []row) {
	for _, w := range []workload{tiny(), mlp(1), ofFeatures(1), pool(1), pool(big[int64](32)), ofStrings(10_000), largeResult(), towers()} {
		w = w.owning()
		rows = append(rows, newRow(w.name, func(s *fixture) []contender {
			p := w.plan(s)
			return append(ourCalls(indexed(w.load(s), p.inputs)), p.modelFloors(s, w.dir(s), w.copies)...)
		}, nearFloor))
	}
	return rows
}

var (
	bridgeBound = times(2, tfgo) // where the bridge is most of the cost
	kernelBound = times(1, tfgo) // where TensorFlow's kernels are
)

func otherCallRows() (rows []row) {
	kept := copies{in: true}
	for _, w := range []workload{
		ofFloats("affine", 3000), ofFeatures(100), ofFeatures(1000), pool(big[int64](320)),
		ofStrings(30), ofStrings(big(100_000)),
		ofStrings(30).through("reverse"), ofStrings(10_000).through("reverse"), ofStrings(big(100_000)).through("reverse"),
		unaligned("affine", 3000), unaligned("pool", 1, 224, 224, 3), unaligned("pool", big[int64](32), 224, 224, 3),
		generated(ofFloats("outputs100", 8)), generated(ofFloats(fmt.Sprint("outputs", max(100, big(1000))), 8)),
		ofFloats("stateful", 1024).through("put").copying(kept),
		generated(ofFloats("assign", 1<<20)).copying(kept),
		ofFloats("stateful", big[int64](1<<20)).through("identity"),
	} {
		rows = append(rows, w.owning().beside(byName, bridgeBound))
	}
	for _, w := range []workload{
		mlp(256), mlp(big[int64](2560)), ofFloats("lstm", 1, 20, 8), ofFloats("lstm", 32, big[int64](200), 8),
		generated(ofFloats("mobilenet", 1, 224, 224, 3)), generated(ofFloats("mobilenet", 10, 224, 224, 3)),
	} {
		rows = append(rows, w.owning().beside(byName, kernelBound))
	}
	return rows
}
