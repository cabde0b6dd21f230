package matrices_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/matrices"
)

func Example() {
	shared, err := matrices.FromMatrix(mat.NewDense(2, 2, []float64{1, 2, 3, 4}))
	if err != nil {
		log.Fatal(err)
	}
	input, err := tensor.Cast(shared, tensor.Float32)
	if err != nil {
		log.Fatal(err)
	}
	back, err := matrices.ToDense(input)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(input, mat.Trace(back))
	// Output: float32[2,2] [[1 2] [3 4]] 5
}
