package restjson_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/tensorbridge/tensorbridge/serving/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func Example() {
	req, err := restjson.Read(strings.NewReader(`{"instances": [[1, NaN], [3, 4]]}`), 1<<20)
	if err != nil {
		log.Fatal(err)
	}
	in, err := req.Tensors([]tf.Spec{{Name: "x", DType: tensor.Float32}}) // a signature's Inputs go here
	if err != nil {
		log.Fatal(err)
	}
	body, err := req.AppendResponse(nil, in) // a model's outputs go here
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(body))
	// Output: {"predictions":[[1.0,NaN],[3.0,4.0]]}
}
