// Linear fits y = a*x + b by gradient descent, with a graph built in Go.
package main

import (
	"context"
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

func run(ctx context.Context) error {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1})
	y := b.Placeholder("y", tensor.Float32, tensor.Shape{-1})
	slope, intercept := b.Variable("slope", float32(0)), b.Variable("intercept", float32(0))
	predicted := b.Op("AddV2", nil, b.Op("Mul", nil, slope, x), intercept)
	loss := b.Op("Mean", nil, b.Op("SquaredDifference", nil, predicted, y), 0)

	const rate = 0.1
	gradients := b.Gradients(loss, slope, intercept)
	b.Named("step").After(
		b.Op("ResourceApplyGradientDescent", nil, slope, rate, gradients[0]),
		b.Op("ResourceApplyGradientDescent", nil, intercept, rate, gradients[1]),
	).Op("NoOp", nil)
	b.Named("init").InitVariables()
	graph, err := b.Build()
	if err != nil {
		return err
	}

	session, err := tf.NewSession(graph)
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.Run(ctx, nil, nil, "init"); err != nil {
		return err
	}
	points := tf.Tensors{"x": tensor.Vector([]float32{0, 1, 2, 3}), "y": tensor.Vector([]float32{-1, 2, 5, 8})}
	for range 300 {
		if _, err := session.Run(ctx, points, nil, "step"); err != nil {
			return err
		}
	}

	for _, variable := range []struct {
		label string
		tf.Output
	}{{"slope", slope}, {"intercept", intercept}} {
		out, err := session.Run(ctx, nil, []string{variable.Name()})
		if err != nil {
			return err
		}
		value, err := tensor.Values[float32](out[variable.Name()])
		if err != nil {
			return err
		}
		fmt.Printf("%s %.3f\n", variable.label, value[0])
	}
	return nil
}
