package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestKeptLockPinsItsModelWhereverItGoes(t *testing.T) {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Variant, nil)
	slot := b.Op("VarHandleOp", tf.Attrs{"dtype": tensor.Variant, "shape": tensor.Shape{}, "shared_name": "slot"})
	b.Named("store").Op("AssignVariableOp", nil, slot, x)
	relay := builtGraph(t, b)

	for name, passOn := range map[string]func(*testing.T, *tensor.Tensor) (release func() error){
		"shared": func(t *testing.T, lock *tensor.Tensor) func() error {
			shared, err := lock.Share()
			require.NoError(t, err)
			return shared.Close
		},
		"through another session": func(t *testing.T, lock *tensor.Tensor) func() error {
			s := sessionOn(t, relay)
			defer func() { require.NoError(t, s.Close()) }()
			return keptFrom(t, s, tf.Tensors{"x": lock}, "x").Close
		},
		"stored by another session": func(t *testing.T, lock *tensor.Tensor) func() error {
			s := sessionOn(t, relay)
			_, err := s.Run(t.Context(), tf.Tensors{"x": lock}, nil, "store")
			require.NoError(t, err)
			return s.Close
		},
		"on a device": func(t *testing.T, lock *tensor.Tensor) func() error {
			devices, err := tf.OpenDevices()
			require.NoError(t, err)
			defer func() { require.NoError(t, devices.Close()) }()
			moved, err := devices.Copy(lock, "CPU:0")
			require.NoError(t, err)
			return moved.Close
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := nothingNative(t)
			m := load(t, "unusual")
			lock := call(t, signature(t, m, "lock", tf.KeepOutputs()), nil)["lock"]
			release := passOn(t, lock)
			require.NoError(t, lock.Close())
			open := tf.ReadStats()
			require.NoError(t, m.Close())
			assert.Equal(t, open, tf.ReadStats())
			require.NoError(t, release())
			awaitStats(t, before)
		})
	}
}

func TestKeptMapDoesNotPinItsModel(t *testing.T) {
	before := nothingNative(t)
	m := load(t, "maps")
	closeLater(t, call(t, signature(t, m, "", tf.KeepOutputs("map")), tf.Tensors{"m": encodedMap(t, "a", []float32{1}), "key": tensor.Scalar("a")})["map"])
	require.NoError(t, m.Close())
	assert.LessOrEqual(t, tf.ReadStats().Objects, before.Objects+1)
}
