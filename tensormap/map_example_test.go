package tensormap_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

func ExampleMap() {
	m := tensormap.New()
	if err := m.Set("ids", tensor.Vector([]int64{3, 5})); err != nil {
		log.Fatal(err)
	}
	if err := m.Insert(tensor.Vector([]int32{0, 1}), tensor.Scalar("edge")); err != nil {
		log.Fatal(err)
	}

	fmt.Println(m.Get("ids"))
	fmt.Println(m.Has(tensor.Vector([]int64{0, 1}))) // another dtype is another key
	fmt.Println(m)
	// Output:
	// int64[2] [3 5] true
	// false
	// {"ids": int64[2] [3 5], int32[2] [0 1]: string[] "edge"}
}

func ExampleFromMap() {
	m, err := tensormap.FromMap(map[string]*tensor.Tensor{"b": tensor.Scalar(true), "a": tensor.Scalar(1.5)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m)
	fmt.Println(m.ToMap())
	// Output:
	// {"a": float64[] 1.5, "b": bool[] true}
	// map[a:float64[] 1.5 b:bool[] true] <nil>
}

func ExampleMap_MarshalBinary() {
	m, err := tensormap.FromMap(map[string]*tensor.Tensor{"a": tensor.Vector([]float32{1, 2})})
	if err != nil {
		log.Fatal(err)
	}
	data, err := m.MarshalBinary() // in Python: tf.io.parse_tensor(data, tf.variant)
	if err != nil {
		log.Fatal(err)
	}

	var stored tensormap.Map
	if err := stored.UnmarshalBinary(data); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(data), &stored)
	// Output: 59 {"a": float32[2] [1 2]}
}

// Bytes from a stranger are best read under limits that fit what you expect.
func ExampleMap_limits() {
	data, err := tensormap.New().MarshalBinary()
	if err != nil {
		log.Fatal(err)
	}

	limits := tensor.Limits{MaxBytes: 16 << 20, MaxDepth: 2}
	encoded, err := limits.UnmarshalProto(data)
	if err != nil {
		log.Fatal(err)
	}
	m := tensormap.New()
	if err := variant.Decode(encoded, m); err != nil {
		log.Fatal(err)
	}
	fmt.Println(m)
	// Output: {}
}
