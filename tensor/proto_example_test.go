package tensor_test

import (
	"fmt"
	"log"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func ExampleMarshalProto() {
	data, err := tensor.MarshalProto(tensor.Vector([]string{"a", "bc"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x\n", data)
	fmt.Println(tensor.UnmarshalProto(data))
	// Output:
	// 080712041202080242016142026263
	// string[2] ["a" "bc"] <nil>
}

func ExampleLimits() {
	millionZeros := []byte{0x08, 0x01, 0x12, 0x06, 0x12, 0x04, 0x08, 0xc0, 0x84, 0x3d}
	_, err := tensor.Limits{MaxBytes: 1 << 20}.UnmarshalProto(millionZeros)
	fmt.Println(err)
	// Output: tensor: unmarshal proto: over the limit: it decodes to more than 1048576 bytes (Limits.MaxBytes)
}
