package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tf"
)

const untrained = "../../testdata/models/trainable"

// nextLosses trains a model for two more steps.
func nextLosses(t *testing.T, dir string) (losses []float32) {
	t.Helper()
	model, err := tf.LoadSavedModel(dir)
	require.NoError(t, err)
	defer model.Close()
	signature, err := model.Signature("train")
	require.NoError(t, err)
	train, err := tf.Bind[examples, progress](signature)
	require.NoError(t, err)
	for range 2 {
		step, err := train.Call(t.Context(), exclusiveOr)
		require.NoError(t, err)
		losses = append(losses, step.Loss)
	}
	return losses
}

func TestExportKeepsWhatWasLearned(t *testing.T) {
	tuned := t.TempDir()
	loss, err := finetune(t.Context(), untrained, tuned)
	require.NoError(t, err)
	assert.Less(t, loss, float32(0.01))
	assert.Less(t, nextLosses(t, tuned)[0], loss)
	assert.Greater(t, nextLosses(t, untrained)[0], float32(0.5))
}
