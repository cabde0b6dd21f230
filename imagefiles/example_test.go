package imagefiles_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/tensor/images"
)

func ExampleDecoder() {
	ctx := context.Background()
	photo, err := os.ReadFile("testdata/turned.jpg")
	if err != nil {
		log.Fatal(err)
	}

	decoder, err := imagefiles.NewDecoder(images.Options{Height: 224, Width: 224, Fit: images.CenterCrop})
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Close()
	batch, err := decoder.ToBatch(ctx, photo)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.DType(), batch.Shape())
	// Output: float32 [1,224,224,3]
}

func ExampleNewDecoder_huggingFace() {
	config := []byte(`{"image_processor_type": "ConvNextImageProcessor", "size": 224, "resample": 3}`)

	options, err := images.ParsePreprocessorConfig(config)
	if err != nil {
		log.Fatal(err)
	}
	decoder, err := imagefiles.NewDecoder(options)
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Close()
	fmt.Println(options.ShorterSide, options.Height, options.ChannelsFirst)
	// Output: 256 224 true
}
