package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

func TestKeyOfANewDTypeArrivesOrIsRefused(t *testing.T) {
	b := tf.NewBuilder()
	b.Named("size").Op("TensorMapSize", nil, b.Placeholder("m", tensor.Variant, nil))
	s := sessionOn(t, builtGraph(t, b))
	for dt := tensor.Float8E5M2; dt <= tensor.Float4E2M1FN; dt++ {
		key, err := tensor.Zeros(dt, nil)
		require.NoError(t, err)
		m := tensormap.New()
		require.NoError(t, m.Insert(key, tensor.Scalar[int32](1)))
		encoded, err := variant.Encode(m)
		require.NoError(t, err)
		out, err := s.Run(t.Context(), tf.Tensors{"m": encoded}, []string{"size"})
		if err != nil && dt > tensor.Float8E4M3FN { // every supported library has those up to it
			requireInputError(t, err, "m", dt.String(), "newer TensorFlow")
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, []int32{1}, values[int32](t, out["size"]), dt)
	}
}
