package tensormap_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

func ExampleAppendFlat() {
	m := tensormap.New()
	if err := m.Set("ab", tensor.Vector([]int32{1, 2})); err != nil {
		log.Fatal(err)
	}
	data, err := tensormap.AppendFlat(nil, m)
	if err != nil {
		log.Fatal(err)
	}
	parsed, err := tensormap.ParseFlat(data) // its tensors share data
	if err != nil {
		log.Fatal(err)
	}
	ab, _ := parsed.Get("ab")
	fmt.Println(len(data), ab.DType(), ab.Shape())
	// Output: 51 int32 [2]
}
