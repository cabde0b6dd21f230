// Command queue feeds a model from another process through shared memory. It
// starts a copy of itself as the producer, which builds each batch in the queue,
// and TensorFlow reads the batch where it lies.
//
// Run it from the repository's root:
//
//	go run ./examples/queue
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"

	"github.com/tensorbridge/tensorbridge/shmqueue"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	batches   = 5
	batchSize = 100_000
)

func main() {
	modelDir := flag.String("model", "testdata/models/affine", "a SavedModel that maps a float32 vector x to y")
	queueName := flag.String("produce", "", "be the producer for the queue of this `name`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *queueName != "" {
		err = produce(ctx, *queueName)
	} else {
		err = consume(ctx, *modelDir)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func produce(ctx context.Context, name string) error {
	// A queue waits for a new consumer if one dies. This producer has only the
	// one, whose end closes standard input.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()

	q, err := shmqueue.Open(name)
	if err != nil {
		return err
	}
	defer q.Close()
	for batch := range batches {
		fields := []shmqueue.Field{
			{Name: "x", DType: tensor.Float32, Shape: tensor.Shape{batchSize}},
			{Name: "source", Value: tensor.Scalar(fmt.Sprint("shard-", batch))},
		}
		err := q.Build(ctx, fields, func(blanks []*tensor.Tensor) error {
			return tensor.View(blanks[0], func(x []float32) error {
				for i := range x {
					x[i] = float32(batch*batchSize + i)
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return q.End()
}

func consume(ctx context.Context, modelDir string) error {
	model, err := tf.LoadSavedModel(modelDir)
	if err != nil {
		return err
	}
	defer model.Close()

	name := fmt.Sprint("example-", os.Getpid())
	q, err := shmqueue.Create(name, shmqueue.Config{MaxMessages: 4, MaxBytes: 8 << 20})
	if err != nil {
		return err
	}
	defer q.Close()
	exited, err := startProducer(q, name)
	if err != nil {
		return err
	}

	for {
		batch, err := q.Receive(ctx)
		if errors.Is(err, io.EOF) {
			return <-exited
		}
		if err != nil {
			return err
		}
		if err := score(ctx, model, batch); err != nil {
			return err
		}
	}
}

// startProducer returns where the producer's exit status will arrive.
func startProducer(q *shmqueue.Queue, name string) (<-chan error, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	producer := exec.Command(self, "-produce", name)
	producer.Stderr = os.Stderr
	if _, err := producer.StdinPipe(); err != nil {
		return nil, err
	}
	if err := producer.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() {
		// A producer that was killed has not ended the stream.
		exited <- errors.Join(producer.Wait(), q.End())
	}()
	return exited, nil
}

func score(ctx context.Context, model *tf.Model, batch *tensormap.Map) error {
	defer batch.Close() // gives the space back to the producer
	x, _ := batch.Get("x")
	out, err := model.Call(ctx, tf.Tensors{"x": x})
	if err != nil {
		return err
	}
	y, err := tensor.Values[float32](out["y"])
	if err != nil {
		return err
	}
	source, _ := batch.Get("source")
	names, err := tensor.Values[string](source)
	if err != nil {
		return err
	}
	fmt.Printf("%s: %d results, starting %v\n", names[0], len(y), y[:min(3, len(y))])
	return nil
}
