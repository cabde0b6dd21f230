package tf

import (
	"fmt"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// missingDTypes lists the dtypes that are newer than the library, which is loaded.
var missingDTypes = sync.OnceValue(func() (missing []tensor.DType) {
	for dt := tensor.Float8E5M2; dt.Size() > 0; dt++ {
		zero, _ := tensor.Zeros(dt, nil) // a fixed-width scalar is always made and written
		proto, _ := tensor.MarshalProto(zero)
		if parsed, err := cbridge.ParseTensor(proto); err == nil {
			parsed.Delete()
		} else {
			missing = append(missing, dt)
		}
	}
	return missing
})

// checkNestedDTypes refuses a checked variant that holds a dtype which the library
// lacks. TensorFlow would drop that tensor and all after it, without a word.
func checkNestedDTypes(t *tensor.Tensor, missing []tensor.DType) error {
	if len(missing) == 0 {
		return nil
	}
	return eachNested(t, func(nested *tensor.Tensor) error {
		if slices.Contains(missing, nested.DType()) {
			return fmt.Errorf("the variant holds a tensor of %s, which needs a newer TensorFlow library", nested.DType())
		}
		return nil
	})
}
