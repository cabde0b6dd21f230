package tfexample_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor/tfexample"
)

func ExampleBatch() {
	batch, err := tfexample.Batch(
		tfexample.Features{"age": 31, "city": "Oslo", "clicks": []float32{0.5, 1}},
		tfexample.Features{"age": 45, "city": "Lima"},
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.DType(), batch.Shape())
	// Output: string [2]
}
