package shmqueue_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tensorbridge/tensorbridge/shmqueue"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

func Example() {
	ctx, name := context.Background(), fmt.Sprint("batches-", os.Getpid())

	consumer, err := shmqueue.Create(name, shmqueue.Config{MaxMessages: 16, MaxBytes: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer consumer.Close()

	// This part normally runs in another process.
	producer, err := shmqueue.Open(name)
	if err != nil {
		log.Fatal(err)
	}
	defer producer.Close()
	m := tensormap.New()
	if err := m.Set("ids", tensor.Vector([]int64{7, 8, 9})); err != nil {
		log.Fatal(err)
	}
	if err := producer.Send(ctx, m); err != nil {
		log.Fatal(err)
	}
	if err := producer.End(); err != nil {
		log.Fatal(err)
	}

	for {
		batch, err := consumer.Receive(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		ids, _ := batch.Get("ids")
		fmt.Println(tensor.Values[int64](ids))
		batch.Close() // gives the space back
	}
	// Output: [7 8 9] <nil>
}

func ExampleQueue_Build() {
	ctx := context.Background()
	q, err := shmqueue.Create(fmt.Sprint("images-", os.Getpid()), shmqueue.Config{MaxMessages: 16, MaxBytes: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer q.Close()

	fields := []shmqueue.Field{
		{Name: "pixels", DType: tensor.Uint8, Shape: tensor.Shape{2, 64, 64, 3}},
		{Name: "files", Value: tensor.Vector([]string{"a.png", "b.png"})},
	}
	err = q.Build(ctx, fields, func(blanks []*tensor.Tensor) error {
		return tensor.View(blanks[0], func(pixels []uint8) error {
			pixels[0] = 255 // Decode straight into the queue here.
			return nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}

	stats, err := q.Stats()
	fmt.Println(stats.Queued, stats.UsedBytes, err)
	// Output: 1 24832 <nil>
}
