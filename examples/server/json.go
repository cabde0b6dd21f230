package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

type codec struct {
	decode func(json.RawMessage) (*tensor.Tensor, error)
	encode func(*tensor.Tensor) (any, error)
}

var codecs = map[tensor.DType]codec{
	tensor.Float32: codecOf[float32](), tensor.Float64: codecOf[float64](),
	tensor.Int32: codecOf[int32](), tensor.Int64: codecOf[int64](),
	tensor.Bool: codecOf[bool](), tensor.String: codecOf[string](),
}

func codecOf[T tensor.Element]() codec {
	return codec{
		decode: func(list json.RawMessage) (*tensor.Tensor, error) {
			var elements []T
			if err := json.Unmarshal(list, &elements); err != nil {
				return nil, err
			}
			// encoding/json reads null as zero, which would pass for a real value.
			if bytes.Contains(list, []byte("null")) {
				var optional []*T
				if err := json.Unmarshal(list, &optional); err != nil || optional == nil || slices.Contains(optional, nil) {
					return nil, errors.New("null is not a value")
				}
			}
			return tensor.Vector(elements), nil
		},
		encode: func(t *tensor.Tensor) (any, error) {
			elements, err := tensor.Values[T](t)
			return append([]T{}, elements...), err // [] rather than null
		},
	}
}

func decodeInputs(lists map[string]json.RawMessage, specs []tf.Spec) (tf.Tensors, error) {
	in := make(tf.Tensors, len(lists))
	for name := range lists {
		in[name] = nil // the call reports a name that the model lacks
	}
	for _, spec := range specs {
		list, given := lists[spec.Name]
		if !given {
			continue
		}
		c, ok := codecs[spec.DType]
		if !ok {
			return nil, fmt.Errorf("input %q is %s, which this server does not read", spec.Name, spec)
		}
		t, err := c.decode(list)
		if err == nil && !spec.AnyRank {
			t, err = t.Reshape(spec.Shape) // works out one size of -1
		}
		if err != nil {
			return nil, fmt.Errorf("input %q, of %s: %w", spec.Name, spec, err)
		}
		in[spec.Name] = t
	}
	return in, nil
}

func encodeOutputs(out tf.Tensors) (map[string]any, error) {
	lists := make(map[string]any, len(out))
	for name, t := range out {
		c, ok := codecs[t.DType()]
		if !ok {
			return nil, fmt.Errorf("output %q is %s, which this server does not write", name, t.DType())
		}
		var err error
		if lists[name], err = c.encode(t); err != nil {
			return nil, err
		}
	}
	return lists, nil
}
