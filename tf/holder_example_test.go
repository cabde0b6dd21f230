package tf_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func ExampleHolder() {
	ctx := context.Background()
	in := tf.Tensors{"x": tensor.Vector([]float32{4})}

	holder, err := tf.NewHolder(ctx, "../testdata/models/affine", tf.HolderConfig{
		Check: func(ctx context.Context, m *tf.Model) error {
			_, err := m.Call(ctx, in)
			return err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer holder.Close()

	if err := holder.Reload(ctx, "../testdata/models/text"); err != nil {
		fmt.Println("the old version goes on serving")
	}
	out, version, err := holder.Call(ctx, in)
	fmt.Println(out["y"], version.Number, err)
	// Output:
	// the old version goes on serving
	// float32[1] [4] 1 <nil>
}

func ExampleHolder_Use() {
	ctx := context.Background()
	holder, err := tf.NewHolder(ctx, "../testdata/models/affine", tf.HolderConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer holder.Close()
	scores := make([]float32, 2)
	in, out := tf.Tensors{"x": tensor.Vector([]float32{4, 6})}, tf.Tensors{"y": tensor.Vector(scores)}

	err = holder.Use(func(m *tf.Model, version tf.Version) error {
		s, err := m.Signature("serving_default", tf.OnlyOutputs("y"))
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		fmt.Println("version", version.Number)
		return s.CallInto(ctx, in, out)
	})
	fmt.Println(scores, err)
	// Output:
	// version 1
	// [4 5] <nil>
}
