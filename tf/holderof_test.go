package tf_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestAHolderOwnsTheModelThatItIsGiven(t *testing.T) {
	in := tf.Tensors{"x": tensor.Vector([]float32{4})}
	m := load(t, "affine")
	h, err := tf.NewHolderOf(t.Context(), m, tf.HolderConfig{})
	require.NoError(t, err)
	out, _, err := h.Call(t.Context(), in)
	require.NoError(t, err)
	assert.Equal(t, []float32{4}, values[float32](t, out["y"]))
	require.NoError(t, h.Close())
	_, err = m.Call(t.Context(), in)
	assert.ErrorIs(t, err, tf.ErrModelClosed)

	m = load(t, "affine")
	_, err = tf.NewHolderOf(t.Context(), m, tf.HolderConfig{Check: func(context.Context, *tf.Model) error { return errors.New("no") }})
	require.ErrorContains(t, err, "check: no")
	_, err = m.Call(t.Context(), in)
	assert.ErrorIs(t, err, tf.ErrModelClosed)

	_, err = tf.NewHolderOf(t.Context(), nil, tf.HolderConfig{})
	assert.ErrorContains(t, err, "nil")
}

func TestDrainRefusesNewUsersAndWaitsForTheOthers(t *testing.T) {
	h, err := tf.NewHolder(t.Context(), modelDir("affine"), tf.HolderConfig{})
	require.NoError(t, err)
	drained := make(chan error)
	require.NoError(t, h.Use(func(m *tf.Model, _ tf.Version) error {
		go func() { drained <- h.Drain(t.Context()) }()
		require.Eventually(t, func() bool {
			return errors.Is(h.Use(func(*tf.Model, tf.Version) error { return nil }), tf.ErrModelClosed)
		}, patience, time.Millisecond)
		_, err := m.Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{4})})
		return err
	}))
	require.NoError(t, <-drained)
}
