package variant

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errInternalState = errors.New("it is TensorFlow's internal state, which cannot be rebuilt safely from data; " +
	"keep it in TensorFlow between calls")

// Check returns an error if TensorFlow would crash on the variant tensor t, or
// silently drop a part of it. It takes any tensor, however it was made, and does
// not refuse one of another dtype.
//
// A type name that TensorFlow does not have itself passes, since an op library may
// register it and TensorFlow otherwise reports it. The exception is one inside a
// list, an optional or the like, where TensorFlow would drop it without a word.
func Check(t *tensor.Tensor) error {
	// Measuring finds unreadable tensors and cycles, and bounds the walk below.
	_, err := tensor.ProtoSize(t)
	if err != nil {
		err = errors.Unwrap(err)
	} else if t.DType() == tensor.Variant {
		err = checkTensor(t, "")
	}
	if err != nil {
		return fmt.Errorf("variant: check: %w", err)
	}
	return nil
}

// checkTensor checks a variant tensor. silentParent names an enclosing type whose
// decoder ignores a tensor that fails to parse, if there is one.
func checkTensor(t *tensor.Tensor, silentParent string) error {
	return tensor.View(t, func(elements []tensor.VariantData) error {
		for i := range elements {
			if err := checkElement(&elements[i], silentParent); err != nil {
				return atElement(i, len(dimsOf(t)), err)
			}
		}
		return nil
	})
}

func checkElement(data *tensor.VariantData, silentParent string) error {
	known, err := checkOwnParts(data)
	switch {
	case err != nil:
		return fmt.Errorf("%q: %w", data.TypeName, err)
	case !known && silentParent != "":
		return fmt.Errorf("%.80q cannot be fed inside a %s, which drops it silently if TensorFlow cannot decode it",
			data.TypeName, silentParent)
	case known && data.TypeName != wire.MapType: // a map notices that a value is missing
		silentParent = data.TypeName
	}
	for i, t := range data.Tensors {
		if t.DType() == tensor.Variant {
			if err := checkTensor(t, silentParent); err != nil {
				return atTensor(data.TypeName, i, err)
			}
		}
	}
	return nil
}

// checkOwnParts has a case for each decoder in TensorFlow, but for that of
// CompositeTensorVariant, whose kernels check it themselves.
func checkOwnParts(data *tensor.VariantData) (known bool, err error) {
	switch data.TypeName {
	case wire.MapType:
		err = checkMap(data)
	case wire.ListType:
		err = new(List).DecodeVariant(*data)
	case wire.OptionalType:
		err = checkOptional(data)
	case "":
		err = expectParts(data, 0, 0)
	case "bool":
		err = expectParts(data, 1, 0)
	case "int", "float":
		err = expectParts(data, 4, 0)
	case "double":
		err = expectParts(data, 8, 0)
	case "tensorflow::Tensor":
		err = expectParts(data, 0, 1)
	case "RaggedTensorVariant":
		err = checkRagged(data)
	case "tensorflow::CSRSparseMatrix":
		err = checkSparseMatrix(data)
	case "tensorflow::DatasetVariantWrapper", "tensorflow::WrappedDatasetVariantWrapper",
		"tensorflow::data::WrappedDatasetVariant", "tensorflow::Iterator", "tensorflow.data.CompressedElement":
		err = errInternalState
	default:
		return false, nil
	}
	return true, err
}

func expectParts(data *tensor.VariantData, metadata, tensors int) error {
	if len(data.Metadata) != metadata || len(data.Tensors) != tensors {
		return fmt.Errorf("it has %d bytes of metadata and %d tensors, and should have %d and %d",
			len(data.Metadata), len(data.Tensors), metadata, tensors)
	}
	return nil
}

func checkMap(data *tensor.VariantData) error {
	for i := 0; i < len(data.Tensors); i += 2 {
		if data.Tensors[i].DType() == tensor.Variant {
			return fmt.Errorf("key %d: %w", i/2, wire.ErrVariantKey)
		}
	}
	return cmp.Or(wire.ExpectPairs(len(data.Tensors)), expectParts(data, 0, len(data.Tensors)))
}
