package variant_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

func ExampleList() {
	encoded, err := variant.Encode(&variant.List{
		DType:        tensor.Float32,
		ElementShape: tensor.Shape{-1},
		Elements:     []*tensor.Tensor{tensor.Vector([]float32{1, 2}), nil},
	})
	if err != nil {
		log.Fatal(err)
	}

	var list variant.List
	if err := variant.Decode(encoded, &list); err != nil {
		log.Fatal(err)
	}
	fmt.Println(list.Elements)
	// Output: [float32[2] [1 2] <nil>]
}

func ExampleDecodeAll() {
	encoded, err := variant.EncodeAll([]variant.Value{
		&variant.Optional{Present: true, Components: []*tensor.Tensor{tensor.Scalar(int32(7))}},
		&variant.Raw{TypeName: "example::Unknown"},
	}, tensor.Shape{2})
	if err != nil {
		log.Fatal(err)
	}

	values, err := variant.DecodeAll(encoded)
	if err != nil {
		log.Fatal(err)
	}
	for _, value := range values {
		switch v := value.(type) {
		case *variant.Optional:
			fmt.Println("optional:", v.Components)
		case *variant.Raw:
			fmt.Println("plain data:", v.TypeName)
		}
	}
	// Output:
	// optional: [int32[] 7]
	// plain data: example::Unknown
}

// Label mirrors a C++ type that an op library registers as "example::Label".
type Label struct{ Text string }

func (l *Label) EncodeVariant() (tensor.VariantData, error) {
	return tensor.VariantData{TypeName: "example::Label", Metadata: []byte(l.Text)}, nil
}

func (l *Label) DecodeVariant(data tensor.VariantData) error {
	if data.TypeName != "example::Label" {
		return fmt.Errorf("%q is not a label", data.TypeName)
	}
	l.Text = string(data.Metadata)
	return nil
}

func ExampleRegister() {
	if err := variant.Register("example::Label", func() variant.Value { return new(Label) }); err != nil {
		log.Fatal(err)
	}

	encoded, err := variant.Encode(&Label{Text: "cat"})
	if err != nil {
		log.Fatal(err)
	}
	value, err := variant.DecodeAny(encoded)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%#v\n", value)
	// Output: &variant_test.Label{Text:"cat"}
}

func ExampleCheck() {
	// TensorFlow would crash on this list, which lacks its metadata.
	list := tensor.Scalar(tensor.VariantData{TypeName: "tensorflow::TensorList"})
	fmt.Println(variant.Check(list))
	// Output: variant: check: "tensorflow::TensorList": a list's metadata is missing or cut short
}
