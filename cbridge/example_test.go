package cbridge_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

func ExampleLoad() {
	library, err := cbridge.Load()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cbridge.Older(library.Version, "2.15.0"))
	// Output: false
}
