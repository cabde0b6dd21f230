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

func ExampleMake() {
	t, values, err := tensor.Make[float32](tensor.Shape{2, 3})
	if err != nil {
		log.Fatal(err)
	}
	for i := range values {
		values[i] = float32(i)
	}
	fmt.Println(t)
	// Output: float32[2,3] [[0 1 2] [3 4 5]]
}

func ExampleFromBuffer() {
	memory := []byte{1, 2, 3, 4}
	whole, err := tensor.FromBuffer(tensor.Uint8, tensor.Shape{4}, memory, func() { fmt.Println("released") })
	if err != nil {
		log.Fatal(err)
	}
	half, err := whole.Slice(0, 2)
	if err != nil {
		log.Fatal(err)
	}
	whole.Close()
	fmt.Println(half) // still usable
	half.Close()      // runs the release
	// Output:
	// uint8[2] [1 2]
	// released
}

func ExamplePool() {
	pool := tensor.NewPool(256 << 20)

	handle := func(words []string) error {
		batch, err := tensor.Allocate(pool, tensor.String, tensor.Shape{int64(len(words))})
		if err != nil {
			return err
		}
		defer batch.Close() // gives the storage back
		return tensor.View(batch, func(elements []string) error {
			copy(elements, words)
			fmt.Println(batch)
			return nil
		})
	}

	if err := handle([]string{"one", "request"}); err != nil {
		log.Fatal(err)
	}
	// Output: string[2] ["one" "request"]
}

func ExampleTensor_Resize() {
	large := tensor.Vector(make([]int32, 100))
	small, err := large.Resize(tensor.Shape{2, 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(small.NumElements(), small.Capacity(), small.SharesStorage(large))
	// Output: 6 100 true
}

func ExampleCast() {
	half, err := tensor.Cast(tensor.Vector([]float64{0.5, 2049, 1e6}), tensor.Float16)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(half)
	fmt.Println(tensor.Round[tensor.BF16](3.14159).Float32())
	// Output:
	// float16[3] [0.5 2048 +Inf]
	// 3.140625
}
