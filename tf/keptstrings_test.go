package tf_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestSliceOfLongStringsCanOutliveItsInput(t *testing.T) {
	b := tf.NewBuilder()
	queue := b.Op("FIFOQueueV2", tf.Attrs{"component_types": []tensor.DType{tensor.String}})
	slice := b.Named("slice").Op("Slice", nil, b.Placeholder("x", tensor.String, nil), []int32{0}, []int32{8})
	b.Named("put").Op("QueueEnqueueV2", nil, queue, []tf.Output{slice})
	b.Named("take").Op("QueueDequeueV2", tf.Attrs{"component_types": []tensor.DType{tensor.String}}, queue)
	s := sessionOn(t, builtGraph(t, b))
	keep, err := s.Prepare([]string{"x"}, []string{"slice"}, nil, tf.KeepOutputs())
	require.NoError(t, err)
	devices, err := tf.OpenDevices()
	require.NoError(t, err)
	defer devices.Close()

	words := slices.Repeat([]string{strings.Repeat("long", 10)}, 16)
	onDevice, err := devices.Copy(tensor.Vector(words), "CPU:0")
	require.NoError(t, err)
	for _, x := range []*tensor.Tensor{tensor.Vector(words), onDevice} {
		kept := call(t, keep, tf.Tensors{"x": x})["slice"]
		_, err = s.Run(t.Context(), tf.Tensors{"x": x}, nil, "put")
		require.NoError(t, err)
		require.NoError(t, x.Close())
		require.Equal(t, words[:8], fetchAs[string](t, s, nil, "take"))
		copied, err := tf.ToHost(kept)
		require.NoError(t, err)
		require.Equal(t, words[:8], values[string](t, copied))
		require.NoError(t, kept.Close())
	}
}
