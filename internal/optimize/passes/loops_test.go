package passes_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

// The models and their answers come from scripts/make_recurrent_models.py.
func TestRecurrentLayersGivePythonsAnswersWithoutTheirLoops(t *testing.T) {
	for _, name := range []string{"recurrent", "recurrent_v1"} {
		dir := filepath.Join("testdata", name)
		data, err := os.ReadFile(dir + ".npz")
		require.NoError(t, err)
		arrays, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
		require.NoError(t, err)
		m, err := tf.LoadSavedModel(dir)
		require.NoError(t, err)
		defer m.Close()
		require.NoError(t, (*model.Model)(m).Optimize(optimize.Settings{IgnoreTimes: true}))
		for _, report := range m.Optimizations() {
			t.Run(report.Signature, func(t *testing.T) {
				require.True(t, report.Optimized, report.Reason)
				assert.Empty(t, report.Dropped)
				assert.Contains(t, report.Passes, "rewrite recurrent loops")
				s, err := m.Signature(report.Signature)
				require.NoError(t, err)
				in := tf.Tensors{"x": arrays["x"]}
				out, err := s.Call(t.Context(), in)
				require.NoError(t, err)
				requireNear(t, arrays[report.Signature], out["y"])

				profile, err := s.Profile(t.Context(), in)
				require.NoError(t, err)
				ran := func(op string) bool {
					return slices.ContainsFunc(profile.Ops, func(e tf.ProfileEntry) bool { return e.Op == op })
				}
				assert.Equal(t, strings.HasSuffix(report.Signature, "lstm"), ran("BlockLSTMV2"))
				assert.Equal(t, report.Signature == "gru_of_any_length", ran("LoopCond"))
			})
		}
	}
}
