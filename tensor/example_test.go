package tensor_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func ExampleOf() {
	t, err := tensor.Of([][]float32{{1, 2, 3}, {4, 5, 6}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t)

	_, err = tensor.Of([][]int{{1, 2}, {3}})
	fmt.Println(err)
	// Output:
	// float32[2,3] [[1 2 3] [4 5 6]]
	// tensor: of [][]int: element [1] has length 1, not 2: the rows are uneven
}

func ExampleStack() {
	batch, err := tensor.Stack(tensor.Vector([]string{"a", "b"}), tensor.Vector([]string{"c", "d"}))
	if err != nil {
		log.Fatal(err)
	}
	last, err := batch.Slice(1, 2)
	if err != nil {
		log.Fatal(err)
	}
	rows, err := last.Nested()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch)
	fmt.Println(rows.([][]string))
	// Output:
	// string[2,2] [["a" "b"] ["c" "d"]]
	// [[c d]]
}
