package tf_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

// mapsInputs feeds the maps model {"x": [1, 2]} and the further keys and values.
func mapsInputs(entries ...*tensor.Tensor) tf.Tensors {
	key := tensor.Scalar("x")
	entries = append(entries, key, tensor.Vector([]float32{1, 2}))
	return tf.Tensors{"m": codectest.Raw(wire.MapType, "", entries...), "key": key}
}

func requireMapsModelKeeps(t *testing.T, s *tf.Signature, key, value *tensor.Tensor) {
	out, err := s.Call(t.Context(), mapsInputs(key, value))
	library, _ := tf.Library()
	if err != nil && cbridge.Older(library.Version, "2.21.0") && strings.Contains(err.Error(), "needs a newer TensorFlow library") {
		return // it lacks one of the dtypes
	}
	require.NoError(t, err)
	want := mapsInputs(key, value, tensor.Scalar("doubled"), tensor.Vector([]float32{2, 4}))["m"]
	codectest.RequireSame(t, want, out["map"])
}

func TestEveryDTypeCrossesAGraphAsKeyAndAsValue(t *testing.T) {
	s := signature(t, load(t, "maps"), "serving_default")
	for _, c := range codectest.Written(t) {
		t.Run(c.Name, func(t *testing.T) {
			switch x := c.Value.Build(t); {
			case c.Name == "49 levels": // the model's own map is one of the 49
				requireMapsModelKeeps(t, s, tensor.Scalar("nest"), codectest.Nest(48, 1))
			case x.DType() == tensor.Variant:
				requireMapsModelKeeps(t, s, tensor.Scalar("nest"), x)
			default:
				requireMapsModelKeeps(t, s, x, x)
			}
		})
	}
}

func TestVariantsWithoutAGoTypeCrossAGraph(t *testing.T) {
	s := signature(t, load(t, "maps"), "serving_default")
	for _, c := range codectest.Others(t) {
		t.Run(c.Name, func(t *testing.T) {
			x, err := tensor.UnmarshalProto(c.Proto)
			require.NoError(t, err)
			requireMapsModelKeeps(t, s, tensor.Scalar("other"), x)
		})
	}
}

func TestHarmfulVariantsNeverReachTensorFlow(t *testing.T) {
	model := load(t, "maps")
	devices, err := tf.OpenDevices()
	require.NoError(t, err)
	defer devices.Close()
	for _, c := range codectest.HarmfulVariants() {
		t.Run(c.Name, func(t *testing.T) {
			_, err := model.Call(t.Context(), tf.Tensors{"m": c.Tensor, "key": tensor.Scalar("x")})
			if c.Tensor.NumElements() == 1 { // any other shape is refused sooner
				requireInputError(t, err, "m", c.Why)
			}
			_, err = model.Call(t.Context(), mapsInputs(tensor.Scalar("nest"), c.Tensor))
			requireInputError(t, err, "m", c.Why)
			_, err = devices.Copy(c.Tensor, "CPU:0")
			assert.ErrorContains(t, err, c.Why)
		})
	}
}

func TestTensorFlowReportsATypeThatItLacks(t *testing.T) {
	model, unknown := load(t, "maps"), codectest.Raw("example::Unknown", "")
	_, err := model.Call(t.Context(), tf.Tensors{"m": unknown, "key": tensor.Scalar("x")})
	requireInputError(t, err, "m")
	_, err = model.Call(t.Context(), mapsInputs(tensor.Scalar("nest"), unknown))
	requireInputError(t, err, "m")
}

func BenchmarkCallWithAMapInAndAMapOut(b *testing.B) {
	s, m := signature(b, load(b, "maps"), "serving_default"), tensormap.New()
	for i := range 1000 {
		require.NoError(b, m.Set("key"+strconv.Itoa(i), tensor.Vector(make([]float32, 16))))
	}
	for b.Loop() {
		encoded, err := variant.Encode(m)
		require.NoError(b, err)
		out := call(b, s, tf.Tensors{"m": encoded, "key": tensor.Scalar("key0")})
		require.NoError(b, variant.Decode(out["map"], tensormap.New()))
	}
}
