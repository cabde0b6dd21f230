// Map-graph builds a graph that keeps running totals in a TensorMap. The map stays
// in TensorFlow from one call to the next, and comes to Go only at the end.
//
//	go run ./examples/map-graph
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func addToTotal(b *tf.Builder) map[string]tf.Output {
	totals := b.Placeholder("totals", tensor.Variant, tensor.Shape{})
	key := b.Placeholder("key", tensor.String, tensor.Shape{})
	amount := b.Placeholder("amount", tensor.Float32, tensor.Shape{})

	entry := ops.TensorMapInsert(b, ops.EmptyTensorMap(b), key, amount)
	// Adding maps joins their keys, and sums the values of those that they share.
	totals = ops.AddN(b, []tf.Output{totals, entry})
	return map[string]tf.Output{"totals": totals, "total": ops.TensorMapLookup(b, totals, key, tensor.Float32)}
}

func run(ctx context.Context) error {
	model, err := tf.Compile(addToTotal)
	if err != nil {
		return err
	}
	defer model.Close()
	add, err := model.Signature("serving_default", tf.KeepOutputs("totals"))
	if err != nil {
		return err
	}

	totals, err := variant.Encode(tensormap.New())
	if err != nil {
		return err
	}
	defer func() { _ = totals.Close() }()
	for _, sale := range []struct {
		item  string
		price float32
	}{{"tea", 1.5}, {"teapot", 20}, {"tea", 2}} {
		out, err := add.Call(ctx, tf.Tensors{"totals": totals, "key": tensor.Scalar(sale.item), "amount": tensor.Scalar(sale.price)})
		if err != nil {
			return err
		}
		_ = totals.Close()
		totals = out["totals"]
		fmt.Println(sale.item, "is now", out["total"])
	}
	return show(totals)
}

func show(kept *tensor.Tensor) error {
	encoded, err := tf.ToHost(kept)
	if err != nil {
		return err
	}
	m := tensormap.New()
	if err := variant.Decode(encoded, m); err != nil {
		return err
	}
	m.Sort() // TensorFlow returns a map in hash order
	for name, value := range m.Named() {
		fmt.Printf("%-8q %v\n", name, value)
	}
	return nil
}
