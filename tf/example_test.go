package tf_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func Example() {
	model, err := tf.LoadSavedModel("../testdata/models/affine") // y = x/2 + 2
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	out, err := model.Call(context.Background(), tf.Tensors{"x": tensor.Vector([]float32{1, 2, 3})})
	if err != nil {
		log.Fatal(err)
	}
	y, err := tensor.Values[float32](out["y"])
	fmt.Println(y, err)
	// Output: [2.5 3 3.5] <nil>
}

func ExampleModel_Signatures() {
	model, err := tf.LoadSavedModel("../testdata/models/mlp")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	for _, signature := range model.Signatures() {
		for _, input := range signature.Inputs {
			fmt.Println(signature.Key, input.Name, input)
		}
	}
	// Output:
	// serve x float32[-1,64]
	// serving_default x float32[-1,64]
}

// affineSignature prepares y = x/2 + 2 for an example.
func affineSignature() (*tf.Signature, *tf.Model) {
	model, err := tf.LoadSavedModel("../testdata/models/affine")
	if err != nil {
		log.Fatal(err)
	}
	signature, err := model.Signature("serving_default", tf.OnlyOutputs("y"), tf.IgnoreExtraInputs())
	if err != nil {
		log.Fatal(err)
	}
	return signature, model
}

func ExampleSignature_CallIndexed() {
	signature, model := affineSignature()
	defer model.Close()
	ctx := context.Background()

	x, y := make([]float32, 2), make([]float32, 2)
	in, out := []*tensor.Tensor{tensor.Vector(x)}, []*tensor.Tensor{tensor.Vector(y)}
	for _, batch := range [][]float32{{0, 2}, {4, 6}} {
		copy(x, batch)
		if err := signature.CallIndexed(ctx, in, out); err != nil {
			log.Fatal(err)
		}
		fmt.Println(y)
	}
	// Output:
	// [2 3]
	// [4 5]
}

func ExampleSignature_CallView() {
	signature, model := affineSignature()
	defer model.Close()
	ctx, x := context.Background(), tensor.Vector(make([]float32, 1000))

	var sum float32
	err := signature.CallView(ctx, tf.Tensors{"x": x}, func(out tf.Tensors) error {
		return tensor.View(out["y"], func(y []float32) error {
			for _, v := range y {
				sum += v
			}
			return nil
		})
	})
	fmt.Println(sum, err)
	// Output: 2000 <nil>
}

func ExampleBind() {
	signature, model := affineSignature()
	defer model.Close()
	ctx := context.Background()

	type Request struct {
		Features []float32 `tf:"x"`
	}
	type Response struct {
		Scores []float32 `tf:"y"`
	}
	score, err := tf.Bind[Request, Response](signature)
	if err != nil {
		log.Fatal(err)
	}
	response, err := score.Call(ctx, Request{Features: []float32{2, 4}})
	fmt.Println(response.Scores, err)
	// Output: [3 4] <nil>
}

func ExampleInputError() {
	signature, model := affineSignature()
	defer model.Close()

	_, err := signature.Call(context.Background(), tf.Tensors{"x": tensor.Vector([]float64{1})})
	if bad, ok := errors.AsType[*tf.InputError](err); ok {
		fmt.Println(bad.Name)
		fmt.Println(err)
	}
	// Output:
	// x
	// tf: call serving_default: input "x" is float64[1], want float32[-1]; the inputs are "x"
}

func ExampleKeepOutputs() {
	model, err := tf.LoadSavedModel("../testdata/models/affine")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	ctx := context.Background()

	step, err := model.Signature("", tf.KeepOutputs("y"))
	if err != nil {
		log.Fatal(err)
	}
	first, err := step.Call(ctx, tf.Tensors{"x": tensor.Vector([]float32{8})})
	if err != nil {
		log.Fatal(err)
	}
	defer first["y"].Close()
	second, err := model.Call(ctx, tf.Tensors{"x": first["y"]})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](second["y"]))
	// Output: [5] <nil>
}

func ExampleDevices_Copy() {
	devices, err := tf.OpenDevices(tf.WithCPUDevices(2))
	if err != nil {
		log.Fatal(err)
	}
	defer devices.Close()

	placed, err := devices.Copy(tensor.Vector([]int64{1, 2}), "CPU:1")
	if err != nil {
		log.Fatal(err)
	}
	defer placed.Close()
	back, err := tf.ToHost(placed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tf.DeviceOf(placed), back.Shape())
	// Output: /device:CPU:1 [2]
}
