//go:build pretrained

package imagefiles_test

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

func topFive(probabilities []float64) []int {
	classes := make([]int, len(probabilities))
	for i := range classes {
		classes[i] = i
	}
	slices.SortStableFunc(classes, func(a, b int) int { return cmp.Compare(probabilities[b], probabilities[a]) })
	return classes[:5]
}

func TestResNet50GivesTheAnswersOfTransformers(t *testing.T) {
	dir := os.Getenv("TENSORBRIDGE_RESNET50")
	require.NotEmpty(t, dir, "TENSORBRIDGE_RESNET50 must name the folder that scripts/make_resnet50_check.py wrote")
	var photos map[string][]float64
	require.NoError(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "probabilities.json"))), &photos))
	require.NotEmpty(t, photos)
	model := must(tf.LoadSavedModel(dir))
	defer model.Close()
	d := open(t, must(images.ParsePreprocessorConfig(must(os.ReadFile(filepath.Join(dir, "preprocessor_config.json"))))))

	for path, want := range photos {
		out := must(model.Call(t.Context(), tf.Tensors{"pixel_values": must(d.ToBatch(t.Context(), must(os.ReadFile(path))))}))
		got := must(tensor.Values[float64](must(tensor.Cast(out["logits"], tensor.Float64))))
		total := floats.LogSumExp(got)
		for i, logit := range got {
			got[i] = math.Exp(logit - total)
		}
		largest := floats.Distance(want, got, math.Inf(1))
		t.Logf("%s: %v, largest difference %.5f", filepath.Base(path), topFive(got), largest)
		assert.Equal(t, topFive(want), topFive(got), path)
		assert.Less(t, largest, 0.02, path)
	}
}
