package tfgocompat_test

import (
	"context"
	"fmt"
	"log"
	"runtime"

	old "github.com/galeone/tensorflow/tensorflow/go"
	"github.com/galeone/tensorflow/tensorflow/go/op"
	tg "github.com/galeone/tfgo"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/tfgocompat"
)

func ExampleFromScope() {
	root := tg.NewRoot()
	x := op.Placeholder(root, old.Float)
	y := tg.NewTensor(root, x).Square().Add(tg.Const(root, float32(1))).Output

	graph, err := tfgocompat.FromScope(root)
	if err != nil {
		log.Fatal(err)
	}
	session, err := tf.NewSession(graph)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	feeds := tf.Tensors{x.Op.Name(): tensor.Vector([]float32{1, 2, 3})}
	out, err := session.Run(context.Background(), feeds, []string{y.Op.Name()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](out[y.Op.Name()]))
	// Output: [2 5 10] <nil>
}

func ExampleFromTensor() {
	theirs, err := old.NewTensor([][]int32{{1, 2}, {3, 4}})
	if err != nil {
		log.Fatal(err)
	}
	ours, err := tfgocompat.FromTensor(theirs)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ours.Nested())
	// Output: [[1 2] [3 4]] <nil>
}

func ExampleToTensor() {
	theirs, err := tfgocompat.ToTensor(tensor.Vector([]string{"go", "tensor"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(theirs.Value())
	runtime.KeepAlive(theirs) // Value alone does not hold off tfgo's finalizer
	// Output: [go tensor]
}
