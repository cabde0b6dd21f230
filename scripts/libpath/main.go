// Libpath prints the path of the TensorFlow library that tensorbridge finds,
// for tfgo-env.sh.
package main

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tf"
)

func main() {
	library, err := tf.Library()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(library.Path)
}
