package native

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// eachVariant visits the elements of a variant tensor, and of the variant tensors
// inside them. It takes a tensor that was decoded or has passed variant.Check.
func eachVariant(t *tensor.Tensor, visit func(*tensor.VariantData) error) error {
	if t.DType() != tensor.Variant {
		return nil
	}
	return tensor.View(t, func(elements []tensor.VariantData) error {
		for i := range elements {
			if err := visit(&elements[i]); err != nil {
				return err
			}
			for _, nested := range elements[i].Tensors {
				if err := eachVariant(nested, visit); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// CheckSummable refuses a variant that AddN and ZerosLike would abort on. They
// take each variant tensor inside a variant for a scalar.
func CheckSummable(t *tensor.Tensor) error {
	return eachVariant(t, func(v *tensor.VariantData) error {
		for _, nested := range v.Tensors {
			if nested.DType() == tensor.Variant && nested.NumElements() != 1 {
				return fmt.Errorf("it holds a tensor of %s and can reach AddN or ZerosLike, "+
					"which abort unless each variant inside another is a scalar", graphdef.SpecOf(nested))
			}
		}
		return nil
	})
}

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

// checkNested refuses a variant that holds a huge empty tensor, or a dtype which the
// library lacks. TensorFlow would drop that tensor and all after it, without a word.
func checkNested(t *tensor.Tensor, missing []tensor.DType) error {
	return eachVariant(t, func(v *tensor.VariantData) error {
		for _, nested := range v.Tensors {
			if slices.Contains(missing, nested.DType()) {
				return fmt.Errorf("the variant holds a tensor of %s, which needs a newer TensorFlow library", nested.DType())
			}
			if nested.NumElements() > 0 {
				continue
			}
			if err := CheckEmpty(Layout(nested).Shape, nil); err != nil {
				return fmt.Errorf("the variant holds a tensor of %s: %w", graphdef.SpecOf(nested), err)
			}
		}
		return nil
	})
}

// checkSerializedWhole refuses a variant that TensorFlow wrote as a bare type
// name, without its contents.
func checkSerializedWhole(t *tensor.Tensor) error {
	return eachVariant(t, func(v *tensor.VariantData) error {
		if strings.HasSuffix(v.TypeName, "DatasetVariantWrapper") || strings.Contains(v.TypeName, "::SharedPtrVariant<") {
			return fmt.Errorf("TensorFlow cannot serialize a %s; %s", v.TypeName, keepInstead)
		}
		return nil
	})
}

// An empty tensor costs its sender nothing, but a graph sizes its own tensors by
// the other dimensions, and TensorFlow aborts when memory runs out.
const (
	maxEmptyDimension = 1 << 20
	maxEmptyProduct   = 1 << 26
)

// CheckEmpty refuses the shape of a tensor with no elements, if it is too large
// in the dimensions that the declared shape leaves free.
func CheckEmpty(shape, declared []int64) error {
	product := int64(1)
	for i, size := range shape {
		if i < len(declared) && declared[i] >= 0 {
			continue
		}
		if size > maxEmptyDimension || product*size > maxEmptyProduct {
			return fmt.Errorf("its other dimensions overflow the limit for an empty tensor, which is %d each and %d when multiplied", maxEmptyDimension, maxEmptyProduct)
		}
		product *= max(size, 1)
	}
	return nil
}
