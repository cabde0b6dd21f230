package serving_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func Example() {
	ctx := context.Background()
	models, err := serving.New(serving.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	defer models.Close()
	if err := models.SetModels(ctx, serving.Model{Name: "affine", Dir: "../testdata/models/affine"}); err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/v1/models/", models)

	answer := httptest.NewRecorder() // in place of a client
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/models/affine:predict", strings.NewReader(`{"instances": [1, 2, 5]}`)))
	fmt.Print(answer.Body)

	out, version, err := models.Predict(ctx, serving.Target{Model: "affine"}, tf.Tensors{"x": tensor.Scalar[float32](2)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out["y"], "from version", version)
	// Output:
	// {"predictions":[2.5,3.0,4.5]}
	// float32[] 3 from version 1
}
