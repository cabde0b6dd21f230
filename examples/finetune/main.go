// Finetune trains a Keras model through its train signature, and exports it.
//
//	go run ./examples/finetune testdata/models/trainable /tmp/tuned
//	python examples/finetune/check.py /tmp/tuned
//
// scripts/make_trainable_model.py shows how to save a model with such a signature.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tensorbridge/tensorbridge/tf"
)

type examples struct {
	X     [][]float32 `tf:"x"`
	Label []int64     `tf:"label"`
}

type progress struct {
	Loss float32 `tf:"loss"`
}

// exclusiveOr is what the model learns.
var exclusiveOr = examples{X: [][]float32{{0, 0}, {0, 1}, {1, 0}, {1, 1}}, Label: []int64{0, 1, 1, 0}}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: finetune MODEL NEW_FOLDER")
	}
	loss, err := finetune(context.Background(), os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("loss %.4f\n", loss)
}

// finetune returns the loss of the last step.
func finetune(ctx context.Context, from, to string) (float32, error) {
	model, err := tf.LoadSavedModel(from)
	if err != nil {
		return 0, err
	}
	defer model.Close()
	signature, err := model.Signature("train")
	if err != nil {
		return 0, err
	}
	train, err := tf.Bind[examples, progress](signature)
	if err != nil {
		return 0, err
	}
	var last progress
	for range 100 {
		if last, err = train.Call(ctx, exclusiveOr); err != nil {
			return 0, err
		}
	}
	return last.Loss, model.Export(ctx, to)
}
