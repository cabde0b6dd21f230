package npy_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

func Example() {
	var file bytes.Buffer
	if err := npy.Write(&file, tensor.Vector([]float32{1, 2, 3})); err != nil {
		log.Fatal(err)
	}
	t, err := npy.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t)
	// Output: float32[3] [1 2 3]
}

func ExampleReadArchive() {
	data, err := os.ReadFile("testdata/savez.npz")
	if err != nil {
		log.Fatal(err)
	}
	arrays, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(arrays["ids"])
	// Output: int64[2] [7 8]
}

func ExampleAppender() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "scores.npy")

	scores, err := npy.NewAppender(path, tensor.Float32, tensor.Shape{})
	if err != nil {
		log.Fatal(err)
	}
	defer scores.Close()
	for _, batch := range [][]float32{{0.5, 0.25}, {1}} {
		if err := scores.Append(tensor.Vector(batch)); err != nil {
			log.Fatal(err)
		}
	}

	data, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(npy.Read(bytes.NewReader(data)))
	// Output: float32[3] [0.5 0.25 1] <nil>
}
