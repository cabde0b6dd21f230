package shmqueue

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

var oneField = []Field{{Name: "x", DType: tensor.Uint64, Shape: tensor.Shape{1}}}

func fillNothing([]*tensor.Tensor) error { return nil }

func TestBuiltTensorsAreTheMemoryThatTheReceiverReads(t *testing.T) {
	q := newQueue(t, 2, 4096)
	requireEmpty(t, q) // leaves the memory dirty
	var (
		built   *tensor.Tensor
		builtAt uintptr
	)
	require.NoError(t, q.Build(t.Context(), []Field{
		{Name: "ids", Value: tensor.Vector([]string{"a", "bc"})},
		{Name: "x", DType: tensor.Float32, Shape: tensor.Shape{2, 2}},
		{Name: "none", DType: tensor.Int8, Shape: tensor.Shape{0}},
	}, func(blanks []*tensor.Tensor) error {
		assert.Nil(t, blanks[0])
		built, builtAt = blanks[1], arenaOffset(t, q, blanks[1])
		return tensor.View(built, func(x []float32) error {
			x[2] = 3
			return nil
		})
	}))
	assert.ErrorIs(t, tensor.ViewBytes(built, nil), tensor.ErrClosed)

	receiver := reopen(t, q)
	m := must(receiver.Receive(t.Context()))
	x, _ := m.Get("x")
	ids, _ := m.Get("ids")
	assert.Equal(t, builtAt, arenaOffset(t, receiver, x))
	assert.Equal(t, tensor.Shape{2, 2}, x.Shape())
	assert.Equal(t, []float32{0, 0, 3, 0}, must(tensor.Values[float32](x)))
	assert.Equal(t, []string{"a", "bc"}, must(tensor.Values[string](ids)))
	require.NoError(t, m.Close())
}

func TestFailedBuildSendsNothingAndFreesItsSpace(t *testing.T) {
	q, mine := newQueue(t, 1, 1024), errors.New("mine")
	assert.ErrorIs(t, q.Build(t.Context(), oneField, func([]*tensor.Tensor) error { return mine }), mine)
	assert.PanicsWithValue(t, mine, func() {
		_ = q.Build(t.Context(), oneField, func([]*tensor.Tensor) error { panic(mine) })
	})
	requireEmpty(t, q)
	assert.ErrorIs(t, q.Build(t.Context(), oneField, func([]*tensor.Tensor) error { return q.End() }), ErrEnded)
	assert.Zero(t, must(q.Stats()).UsedBytes)
}

func TestBadFieldsAreErrorsThatNameThem(t *testing.T) {
	q := newQueue(t, 1, 1024)
	for want, fields := range map[string][]Field{
		`field "s": it needs a fixed-width DType`: {{Name: "s", DType: tensor.String}},
		`field "n": shape [-1] has a negative`:    {{Name: "n", DType: tensor.Bool, Shape: tensor.Shape{-1}}},
		`field "x": the name is used twice`:       {oneField[0], oneField[0]},
		`field "b": it has a Value`:               {{Name: "b", DType: tensor.Bool, Value: tensor.Scalar(true)}},
		`field "o": the message can never fit`:    {{Name: "o", DType: tensor.Int64, Shape: tensor.Shape{1 << 62}}},
		`never fit: it takes 1088 bytes`:          {{Name: "l", DType: tensor.Int8, Shape: tensor.Shape{1024}}},
		`"t" at offset 8: the total size over`:    {{Name: "t", DType: tensor.Int8, Shape: tensor.Shape{1<<63 - 1}}},
	} {
		assert.ErrorContains(t, q.Build(t.Context(), fields, fillNothing), want)
	}
	assert.Error(t, q.Build(t.Context(), oneField, nil))
	requireEmpty(t, q)
}

func TestSlowBuildHoldsUpNoOtherSender(t *testing.T) {
	q := newQueue(t, 2, 1024)
	require.NoError(t, q.Build(t.Context(), oneField, func([]*tensor.Tensor) error {
		send(t, q, 7, 128)
		consume(t, q, 7)
		return nil
	}))
	consume(t, q, 0)
}

func TestViewThatOutlastsFillKeepsTheMessageFromReceiversAndReuse(t *testing.T) {
	q := newQueue(t, 1, 1024)
	viewing, finish := make(chan struct{}), make(chan struct{})
	assert.Error(t, q.Build(brief(t), oneField, func(blanks []*tensor.Tensor) error {
		background(func() error {
			return tensor.ViewBytes(blanks[0], func([]byte) error {
				close(viewing)
				<-finish
				return nil
			})
		})
		<-viewing
		return nil
	}))
	assert.Equal(t, Stats{Config: Config{1, 1024}, Held: 1, UsedBytes: 128}, must(q.Stats()))
	close(finish)
	eventually(t, func() bool { return must(q.Stats()).Held == 0 })
}
