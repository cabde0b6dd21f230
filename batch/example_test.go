package batch_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func Example() {
	model, err := tf.LoadSavedModel("../testdata/models/affine") // y = x/2 + 2
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	signature, err := model.Signature("")
	if err != nil {
		log.Fatal(err)
	}
	batcher, err := batch.New(signature, batch.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer batcher.Close()

	var handlers sync.WaitGroup
	for i := range 3 {
		handlers.Go(func() {
			out, err := batcher.Call(context.Background(), tf.Tensors{"x": tensor.Vector([]float32{float32(i)})})
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(out["y"])
		})
	}
	handlers.Wait()
	// Unordered output:
	// float32[1] [2]
	// float32[1] [2.5]
	// float32[1] [3]
}

// Calls of different lengths are joined only if their inputs are named in Pad.
func Example_padding() {
	model, err := tf.LoadSavedModel("../testdata/models/batching")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	signature, err := model.Signature("masked") // each = 10 * ids, and total = sum(ids * mask)
	if err != nil {
		log.Fatal(err)
	}
	zero := tensor.Scalar[int32](0)
	batcher, err := batch.New(signature, batch.Config{
		Pad:  tf.Tensors{"ids": zero, "mask": zero},
		Trim: map[string]string{"each": "ids"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer batcher.Close()

	type sentence struct {
		IDs  [][]int32 `tf:"ids"`
		Mask [][]int32 `tf:"mask"`
	}
	type scores struct {
		Each  []int32 `tf:"each"`
		Total int32   `tf:"total"`
	}
	score, err := tf.Bind[sentence, scores](batcher)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(score.Call(context.Background(), sentence{[][]int32{{4, 5}}, [][]int32{{1, 1}}}))
	// Output: {[40 50] 9} <nil>
}

func ExampleForHolder() {
	ctx, in := context.Background(), tf.Tensors{"x": tensor.Vector([]float32{2})}
	holder, err := tf.NewHolder(ctx, "../testdata/models/affine", tf.HolderConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer holder.Close()
	batcher, err := batch.ForHolder(holder, "serving_default", batch.Config{}, tf.OnlyOutputs("y"))
	if err != nil {
		log.Fatal(err)
	}
	defer batcher.Close()

	fmt.Println(batcher.Call(ctx, in))
	if err := holder.Reload(ctx, "../testdata/models/batching"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(batcher.Call(ctx, in))
	// Output:
	// map[y:float32[1] [3]] <nil>
	// map[y:float32[1] [6]] <nil>
}
