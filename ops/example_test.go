package ops_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func Example() {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1, 2})
	w := [][]float32{{1, 0}, {0, -1}, {1, 1}}
	scores := ops.MatMul(b, x, w, ops.MatMulTransposeB(true))
	best, which := ops.TopKV2(b, ops.Relu(b, scores), 2)
	graph, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	session, err := tf.NewSession(graph)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	rows, _ := tensor.Of([][]float32{{3, 4}})
	out, err := session.Run(context.Background(), tf.Tensors{"x": rows}, []string{best.Name(), which.Name()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out[best.Name()], out[which.Name()])
	// Output: float32[1,2] [[7 3]] int32[1,2] [[2 0]]
}

func ExampleSplit() {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1, 6})
	thirds := ops.Split(b, 1, x, 3)
	swapped := ops.ConcatV2(b, []tf.Output{thirds[2], thirds[0]}, 1)
	fmt.Println(swapped.Spec())
	// Output: float32[-1,4]
}
