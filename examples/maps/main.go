// Maps builds a map in Go, has a TensorFlow graph read and extend it, and prints
// what comes back. From the root of the repository:
//
//	go run ./examples/maps
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

func main() {
	dir := flag.String("model", "testdata/models/maps", "the folder of the maps model")
	flag.Parse()
	if err := run(context.Background(), *dir); err != nil {
		log.Fatal(err)
	}
}

// run calls a model that looks up a key and adds twice its value under "doubled".
func run(ctx context.Context, dir string) error {
	model, err := tf.LoadSavedModel(dir)
	if err != nil {
		return err
	}
	defer model.Close()

	m, err := tensormap.FromMap(tf.Tensors{
		"prices": tensor.Vector([]float32{1.5, 20}),
		"names":  tensor.Vector([]string{"tea", "teapot"}),
	})
	if err != nil {
		return err
	}
	encoded, err := variant.Encode(m)
	if err != nil {
		return err
	}
	out, err := model.Call(ctx, tf.Tensors{"m": encoded, "key": tensor.Scalar("prices")})
	if err != nil {
		return err
	}
	extended := tensormap.New()
	if err := variant.Decode(out["map"], extended); err != nil {
		return err
	}
	extended.Sort() // TensorFlow returns a map in hash order

	fmt.Println("the graph counted", out["size"], "entries and read", out["value"])
	for name, value := range extended.Named() {
		fmt.Printf("%-10q %v\n", name, value)
	}
	return nil
}
