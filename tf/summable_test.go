package tf_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestNestedVariantThatIsNoScalarIsRefusedOnlyWhereItWouldAbort(t *testing.T) {
	b := tf.NewBuilder()
	x, other := b.Placeholder("x", tensor.Variant, nil), b.Placeholder("other", tensor.Variant, nil)
	zero := b.Function("zero", func(f *tf.Builder) (args, results []tf.Output) {
		v := f.Placeholder("v", tensor.Variant, nil)
		return []tf.Output{v}, []tf.Output{f.Op("ZerosLike", nil, v)}
	})
	b.Named("zeros").Op("ZerosLike", nil, b.Op("Identity", nil, x))
	b.Named("sum").Op("AddN", nil, []tf.Output{x, x})
	b.Named("called").Op("PartitionedCall", tf.Attrs{"f": zero, "Tout": []tensor.DType{tensor.Variant}}, []tf.Output{x})
	b.Named("passed").Op("Identity", nil, other)
	s := sessionOn(t, builtGraph(t, b))

	holding := func(n int) *tensor.Tensor {
		elements := make([]tensor.VariantData, n)
		for i := range elements {
			elements[i] = tensor.VariantData{TypeName: wire.OptionalType, Metadata: []byte{1}, Tensors: []*tensor.Tensor{tensor.Scalar[float32](1)}}
		}
		return codectest.Raw(wire.OptionalType, "01", tensor.Vector(elements))
	}
	for _, fetch := range []string{"zeros", "sum", "called"} {
		fetches := []string{fetch, "passed"}
		for _, harmful := range []*tensor.Tensor{holding(0), holding(2), codectest.Raw(wire.OptionalType, "01", holding(2))} {
			_, err := s.Run(t.Context(), tf.Tensors{"x": harmful, "other": holding(1)}, fetches)
			requireInputError(t, err, "x", "AddN or ZerosLike")
		}
		out, err := s.Run(t.Context(), tf.Tensors{"x": holding(1), "other": holding(2)}, fetches)
		require.NoError(t, err)
		codectest.RequireSame(t, holding(2), out["passed"])
	}
}
