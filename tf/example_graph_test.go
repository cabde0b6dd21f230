package tf_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func ExampleGraph_Operation() {
	data, err := os.ReadFile("testdata/graphs/frozen.pb")
	if err != nil {
		log.Fatal(err)
	}
	graph, err := tf.ImportGraph(data)
	if err != nil {
		log.Fatal(err)
	}
	op, err := graph.Operation("top")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(op.Type, op.Inputs, op.Outputs)
	// Output: TopKV2 [dense/logits:0 top/k:0] [float32[-1,2] int32[-1,2]]
}

func ExampleBuilder() {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1})
	b.Named("best").Op("TopKV2", tf.Attrs{"sorted": true}, b.Op("Mul", nil, x, 0.5), 2)
	graph, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	session, err := tf.NewSession(graph)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	feeds := tf.Tensors{"x": tensor.Vector([]float32{2, 8, 4})}
	out, err := session.Run(context.Background(), feeds, []string{"best", "best:1"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out["best"], out["best:1"])
	// Output: float32[2] [4 2] int32[2] [1 2]
}

func ExampleGraphContext() {
	ctx := context.Background()
	b := tf.NewBuilder()
	b.Named("count").Op("AssignAddVariableOp", nil, b.Variable("visits", 0), 1)
	graph, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	graphs, err := tf.NewGraphContext()
	if err != nil {
		log.Fatal(err)
	}
	defer graphs.Close()
	front, err := graphs.Add("front", graph)
	if err != nil {
		log.Fatal(err)
	}
	back, err := graphs.Add("back", graph)
	if err != nil {
		log.Fatal(err)
	}
	if err := graphs.SetVariable(ctx, "visits", tensor.Scalar[int64](40)); err != nil {
		log.Fatal(err)
	}

	for _, session := range []*tf.Session{front, back} {
		if _, err := session.Run(ctx, nil, nil, "count"); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(graphs.Variable(ctx, "visits"))
	// Output: int64[] 42 <nil>
}

// This example needs a cluster, so the tests only compile it.
func ExampleWithTarget() {
	b := tf.NewBuilder()
	steps := b.Device("/job:ps/task:0").Variable("steps", 0)
	b.Named("step").Op("AssignAddVariableOp", nil, steps, 1)
	graph, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	session, err := tf.NewSession(graph, tf.WithTarget("grpc://127.0.0.1:2222"), tf.WithClusterVariables("ranker"))
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
}
