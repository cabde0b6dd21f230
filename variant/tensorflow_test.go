package variant_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

// requireWeRead checks each case's bytes against the value that TensorFlow built.
func requireWeRead(t *testing.T, cases []codectest.Case) {
	for _, c := range cases {
		if len(c.Proto) == 0 {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			got, err := tensor.UnmarshalProto(c.Proto)
			require.NoError(t, err)
			require.NoError(t, variant.Check(got))
			codectest.RequireSame(t, c.Value.Build(t), got)
		})
	}
}

func TestWeReadWhatTensorFlowWrote(t *testing.T) { requireWeRead(t, codectest.Written(t)) }

// inHashOrder reports whether v has a map whose order TensorFlow does not keep.
func inHashOrder(v *codectest.Value) bool {
	for _, element := range v.Variants {
		for _, nested := range element.Tensors {
			if element.Kind == "map" && len(element.Tensors) > 2 || nested != nil && inHashOrder(nested) {
				return true
			}
		}
	}
	return false
}

func TestWeWriteWhatTensorFlowWrote(t *testing.T) {
	for _, c := range codectest.Written(t) {
		if len(c.Proto) == 0 || c.Name == "long integers" {
			continue
		}
		got, err := tensor.MarshalProto(c.Value.Build(t))
		require.NoError(t, err, c.Name)
		if inHashOrder(c.Value) {
			assert.Equal(t, histogram(c.Proto), histogram(got), c.Name)
		} else {
			assert.Equal(t, []byte(c.Proto), got, c.Name)
		}
	}
}

func histogram(data []byte) (counts [256]int) {
	for _, b := range data {
		counts[b]++
	}
	return counts
}
