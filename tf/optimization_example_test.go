package tf_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tf"
)

func ExampleWithOptimization() {
	const dir = "../testdata/models/lstm"
	model, err := tf.LoadSavedModel(dir, tf.WithOptimization())
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	for _, o := range model.Optimizations() {
		fmt.Print(o) // what was done, what was not and why, the largest difference, the times
	}
}
