package tf_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestOptionThatDoesNotApplyIsAnError(t *testing.T) {
	g := weightGraph(t, "", 1)
	failure := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"WithTags does not apply to a session":       failure(tf.NewSession(g, tf.WithTags("serve"))),
		"WithTags does not apply to a graph context": failure(tf.NewGraphContext(tf.WithTags())),
		"WithSharedNames does not apply to a model":  failure(tf.LoadSavedModel(modelDir("affine"), tf.WithSharedNames())),
		"WithSharedNames applies to a session only":  failure(tf.NewSession(g, tf.WithSharedNames("w"))),
		"WithTargetTimeout needs WithTarget":         failure(tf.NewSession(g, tf.WithTargetTimeout(time.Second))),
		"WithMaxCalls does not apply to devices":     failure(tf.OpenDevices(tf.WithMaxCalls(1, 1))),
		"WithGPUs does not apply to ToHost":          failure(tf.ToHost(tensor.Scalar(1.0), tf.WithGPUs())),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestClosedModelIsToldFromClosedTensor(t *testing.T) {
	m, x := load(t, "affine"), foreignRamp(t, 4, func() {})
	s := signature(t, m, "")
	require.NoError(t, x.Close())
	_, err := s.Call(t.Context(), tf.Tensors{"x": x})
	assert.ErrorIs(t, err, tf.ErrClosed)
	assert.NotErrorIs(t, err, tf.ErrModelClosed)

	require.NoError(t, m.Close())
	_, err = s.Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{1})})
	assert.ErrorIs(t, err, tf.ErrClosed)
	assert.ErrorIs(t, err, tf.ErrModelClosed)
}
