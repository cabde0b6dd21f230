package main

import (
	"context"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

type (
	xField[T any] struct {
		X T `tf:"x"`
	}
	yField[T any] struct {
		Y T `tf:"y"`
	}
	kerasField struct {
		Y [][]float32 `tf:"output_0"`
	}
)

func (f yField[T]) keepIn(a *answer)  { keep(a, f.Y) }
func (f kerasField) keepIn(a *answer) { keep(a, f.Y) }

// bound calls with a struct whose one field is made from the workload's input.
func bound[Out interface{ keepIn(*answer) }, X any](field func(*tensor.Tensor) X) style {
	return func(sig *tf.Signature, inputs []input) func(context.Context, *answer) {
		f, x := must(tf.Bind[xField[X], Out](sig)), field(inputs[0].ours())
		return func(ctx context.Context, a *answer) { must(f.Call(ctx, xField[X]{x})).keepIn(a) }
	}
}

func flatOf[T tensor.Element](t *tensor.Tensor) []T { return must(tensor.Values[T](t)) }

func rowsOf(t *tensor.Tensor) [][]float32 {
	return slices.Collect(slices.Chunk(flatOf[float32](t), int(t.Shape()[1])))
}

func structRows() []row {
	numbers := bound[yField[[]float32]](flatOf[float32])
	return []row{
		tiny().beside(numbers, bridgeBound),
		pool(1).beside(numbers, bridgeBound),
		pool(10).beside(numbers, bridgeBound),
		ofStrings(10_000).beside(bound[yField[[]int64]](flatOf[string]), bridgeBound),
		mlp(1).called("as rows").beside(bound[kerasField](rowsOf), kernelBound),
		mlp(256).called("as rows").beside(bound[kerasField](rowsOf), kernelBound),
	}
}
