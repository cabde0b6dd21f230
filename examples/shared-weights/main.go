// Shared-weights trains in one graph while another serves from the same weight.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// model adds y = weight * x. Both graphs call it, so both have a variable named "weight".
func model(b *tf.Builder) (weight, y tf.Output) {
	weight = b.Variable("weight", float32(0))
	return weight, b.Named("y").Op("Mul", nil, weight, b.Placeholder("x", tensor.Float32, tensor.Shape{-1}))
}

func servingGraph() (*tf.Graph, error) {
	b := tf.NewBuilder()
	model(b)
	return b.Build()
}

func trainingGraph() (*tf.Graph, error) {
	b := tf.NewBuilder()
	weight, y := model(b)
	labels := b.Placeholder("labels", tensor.Float32, tensor.Shape{-1})
	loss := b.Op("Mean", nil, b.Op("SquaredDifference", nil, y, labels), 0)
	b.Named("step").Op("ResourceApplyGradientDescent", nil, weight, 0.01, b.Gradients(loss, weight)[0])
	return b.Build()
}

func add(graphs *tf.GraphContext, name string, build func() (*tf.Graph, error)) (*tf.Session, error) {
	graph, err := build()
	if err != nil {
		return nil, err
	}
	return graphs.Add(name, graph)
}

func run(ctx context.Context) error {
	graphs, err := tf.NewGraphContext()
	if err != nil {
		return err
	}
	defer graphs.Close()
	server, err := add(graphs, "serve", servingGraph)
	if err != nil {
		return err
	}
	if err := graphs.SetVariable(ctx, "weight", tensor.Scalar[float32](0)); err != nil {
		return err
	}
	if err := report(ctx, server, "before training"); err != nil {
		return err
	}

	trainer, err := add(graphs, "train", trainingGraph)
	if err != nil {
		return err
	}
	trained := make(chan error, 1)
	go func() { trained <- errors.Join(train(ctx, trainer), trainer.Close()) }()
	for len(trained) == 0 { // each answer uses the weight as it is by then
		if _, err := predict(ctx, server, 10); err != nil {
			return err
		}
	}
	if err := <-trained; err != nil {
		return err
	}
	return report(ctx, server, "after training")
}

func train(ctx context.Context, trainer *tf.Session) error {
	batch := tf.Tensors{"x": tensor.Vector([]float32{1, 2, 3}), "labels": tensor.Vector([]float32{3, 6, 9})}
	for range 500 {
		if _, err := trainer.Run(ctx, batch, nil, "step"); err != nil {
			return err
		}
	}
	return nil
}

func predict(ctx context.Context, server *tf.Session, x float32) (float32, error) {
	out, err := server.Run(ctx, tf.Tensors{"x": tensor.Vector([]float32{x})}, []string{"y"})
	if err != nil {
		return 0, err
	}
	y, err := tensor.Values[float32](out["y"])
	if err != nil {
		return 0, err
	}
	return y[0], nil
}

func report(ctx context.Context, server *tf.Session, when string) error {
	y, err := predict(ctx, server, 10)
	if err != nil {
		return err
	}
	fmt.Printf("%s: f(10) = %.2f\n", when, y)
	return nil
}
