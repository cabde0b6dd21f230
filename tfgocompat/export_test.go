package tfgocompat_test

import (
	"testing"

	old "github.com/galeone/tensorflow/tensorflow/go"
	tg "github.com/galeone/tfgo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// tfgo loads with TF_LoadSessionFromSavedModel, which is TF Serving's loader too.
func TestTfgoRunsAModelThatWeCompiled(t *testing.T) {
	assets := must(tf.LoadSavedModel("../testdata/models/assets"))
	defer assets.Close()
	model := must(tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		sum := b.Named("sum").Op("AddV2", nil, b.Placeholder("x", tensor.Float32, tensor.Shape{}), b.Variable("w", float32(1)))
		text := b.Named("text").Op("Identity", nil, b.Import(assets, "", nil)["y"])
		return map[string]tf.Output{"sum": sum, "text": text}
	}))
	defer model.Close()
	require.NoError(t, model.SetVariable(t.Context(), "w", tensor.Scalar[float32](40)))
	dir := t.TempDir()
	require.NoError(t, model.Export(t.Context(), dir))

	theirs := tg.LoadModel(dir, []string{"serve"}, nil)
	out := theirs.Exec([]old.Output{theirs.Op("sum", 0), theirs.Op("text", 0)}, map[old.Output]*old.Tensor{theirs.Op("x", 0): must(old.NewTensor(float32(2)))})
	assert.Equal(t, []any{float32(42), "hello"}, []any{valueOf(out[0]), valueOf(out[1])})
}
