package main

import (
	"context"
	"log"
)

func Example() {
	if err := run(context.Background(), "../../testdata/models/maps"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// the graph counted int32[] 2 entries and read float32[2] [1.5 20]
	// "doubled"  float32[2] [3 40]
	// "names"    string[2] ["tea" "teapot"]
	// "prices"   float32[2] [1.5 20]
}
