// Sobel finds the edges in a picture, by convolution and by correlation.
package main

import (
	"context"
	"log"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/ops/vision"
	"github.com/tensorbridge/tensorbridge/tf"
)

func main() {
	b, w := tf.NewBuilder(), vision.Window{}
	gray := vision.ReadImage(b, "airplane.png", 1)
	save := func(file string, gx, gy tf.Output) string {
		edges := ops.Sqrt(b, ops.Add(b, ops.Square(b, gx), ops.Square(b, gy)))
		return ops.WriteFile(b, file, vision.EncodeJPEG(b, vision.Scale(b, edges, 0, 1))).Name()
	}
	convolved := save("convolved.jpg", vision.Convolve(b, gray, vision.SobelX(b), w), vision.Convolve(b, gray, vision.SobelY(b), w))
	correlated := save("correlated.jpg", vision.Correlate(b, gray, vision.SobelX(b), w), vision.Correlate(b, gray, vision.SobelY(b), w))

	session := must(tf.NewSession(must(b.Build())))
	defer session.Close()
	must(session.Run(context.Background(), nil, nil, convolved, correlated))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
