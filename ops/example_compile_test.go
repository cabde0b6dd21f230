package ops_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func Example_compile() {
	classifier, err := tf.LoadSavedModel("../testdata/models/trainable")
	if err != nil {
		log.Fatal(err)
	}
	defer classifier.Close()

	top, err := tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		logits := b.Import(classifier, "", nil)["logits"]
		scores, classes := ops.TopKV2(b, ops.Softmax(b, logits), 2)
		return map[string]tf.Output{"scores": scores, "classes": classes}
	})
	if err != nil {
		log.Fatal(err)
	}
	defer top.Close()

	origin, _ := tensor.Of([][]float32{{0, 0}}) // the model has no biases yet, so it favours neither class
	out, err := top.Call(context.Background(), tf.Tensors{"x": origin})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](out["scores"]))
	// Output: [0.5 0.5] <nil>
}

func Example_meanPooling() {
	pool, err := tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		tokens, mask := b.Placeholder("tokens", tensor.Float32, tensor.Shape{-1, -1, 2}), b.Placeholder("mask", tensor.Float32, tensor.Shape{-1, -1})
		sum := ops.Sum(b, ops.Mul(b, tokens, ops.ExpandDims(b, mask, -1)), 1)
		return map[string]tf.Output{"embedding": ops.DivNoNan(b, sum, ops.EuclideanNorm(b, sum, -1, ops.EuclideanNormKeepDims(true)))}
	})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	tokens, _ := tensor.Of([][][]float32{{{1, 3}, {2, 1}, {9, 9}}})
	mask, _ := tensor.Of([][]float32{{1, 1, 0}})
	out, err := pool.Call(context.Background(), tf.Tensors{"tokens": tokens, "mask": mask})
	if err != nil {
		log.Fatal(err)
	}
	embedding, _ := tensor.Values[float32](out["embedding"])
	fmt.Printf("%.2f\n", embedding)
	// Output: [0.60 0.80]
}
