package images_test

import (
	"fmt"
	"image"
	_ "image/jpeg"
	"log"
	"os"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
)

func ExampleToBatch() {
	file, err := os.Open("testdata/ycbcr420.jpg")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	photo, _, err := image.Decode(file)
	if err != nil {
		log.Fatal(err)
	}

	batch, err := images.ToBatch([]image.Image{photo}, images.Options{
		Height: 224, Width: 224,
		Std: []float32{255}, // from 0 to 1
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.DType(), batch.Shape())
	// Output: float32 [1,224,224,3]
}

func ExampleSetRow() {
	batch, err := tensor.Zeros(tensor.Uint8, tensor.Shape{2, 1, 2, 1})
	if err != nil {
		log.Fatal(err)
	}
	img := &image.Gray{Pix: []uint8{10, 20, 30, 40}, Stride: 4, Rect: image.Rect(0, 0, 4, 1)}
	if err := images.SetRow(batch, 1, img, images.Options{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch)
	// Output: uint8[2,1,2,1] [[[[0] [0]]] [[[15] [35]]]]
}
