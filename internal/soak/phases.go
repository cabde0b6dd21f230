package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

type phase struct {
	name           string
	steps, callers int
	start          func(*models) (step func(i int) error)
	leavesOpen     bool // it closes no outputs, so the collector must free them
}

func phases(s settings) []phase {
	return []phase{
		{name: "fresh", steps: s.calls, callers: 16, start: freshInputs},
		{name: "failing", steps: s.calls / 10, callers: 16, start: failingCalls},
		{name: "cancelled", steps: s.calls / 10, callers: 8, start: cancelledCalls},
		{name: "cycles", steps: s.cycles, callers: 1, start: loadCycles},
		{name: "reloads", steps: s.cycles, callers: 1, start: reloads},
		{name: "forgotten", steps: s.calls / 2, callers: 4, start: forgottenOutputs, leavesOpen: true},
	}
}

// models opens what a phase needs, and collects the errors.
type models struct {
	folder string
	open   []io.Closer
	err    error
}

func (m *models) signature(name, key string, opts ...tf.CallOption) *tf.Signature {
	model, err := tf.LoadSavedModel(filepath.Join(m.folder, name))
	if err != nil {
		m.err = errors.Join(m.err, err)
		return nil
	}
	m.open = append(m.open, model)
	s, err := model.Signature(key, opts...)
	m.err = errors.Join(m.err, err)
	return s
}

func (m *models) close() (err error) {
	for _, model := range m.open {
		err = errors.Join(err, model.Close())
	}
	return err
}

func floats(n int) tf.Tensors { return tf.Tensors{"x": tensor.Vector(make([]float32, n))} }

// longStrings are all different, so a cache of them would grow.
func longStrings(i, n int) tf.Tensors {
	texts := make([]string, n)
	for j := range texts {
		texts[j] = strconv.Itoa(i) + strings.Repeat("x", 23+rand.N(2000))
	}
	return tf.Tensors{"x": tensor.Vector(texts)}
}

func mapInputs(i int) (tf.Tensors, error) {
	key := strconv.Itoa(i)
	m, err := tensormap.FromMap(tf.Tensors{key: floats(1 + rand.N(2000))["x"], "text": longStrings(i, 2)["x"]})
	if err != nil {
		return nil, err
	}
	encoded, err := variant.Encode(m)
	return tf.Tensors{"m": encoded, "key": tensor.Scalar(key)}, err
}

func call(s *tf.Signature, timeout time.Duration, in tf.Tensors) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := s.Call(ctx, in)
	return err
}

func callWithMap(s *tf.Signature, i int) error {
	in, err := mapInputs(i)
	if err != nil {
		return err
	}
	return call(s, time.Minute, in)
}

func countTo(n int64) tf.Tensors { return tf.Tensors{"n": tensor.Scalar(n)} }

func freshInputs(m *models) func(int) error {
	affine, mlp, reverse, maps := m.signature("affine", ""), m.signature("mlp", ""), m.signature("text", "reverse"), m.signature("maps", "")
	put, putString, count := m.signature("stateful", "put"), m.signature("stateful", "put_string"), m.signature("stateful", "count")
	return func(i int) error {
		switch i % 8 {
		case 0:
			return call(affine, time.Minute, floats(rand.N(20_000)))
		case 1:
			return affine.CallView(context.Background(), floats(rand.N(20_000)), func(tf.Tensors) error { return nil })
		case 2:
			x, err := tensor.Zeros(tensor.Float32, tensor.Shape{1 + rand.Int64N(32), 64})
			return errors.Join(err, call(mlp, time.Minute, tf.Tensors{"x": x}))
		case 3:
			return call(reverse, time.Minute, longStrings(i, rand.N(30)))
		case 4:
			return callWithMap(maps, i)
		case 5:
			return call(put, time.Minute, floats(1024))
		case 6:
			return call(putString, time.Minute, longStrings(i, 1))
		default:
			return call(count, time.Minute, countTo(rand.Int64N(10)))
		}
	}
}

func expect[E error](err error) error {
	if _, ok := errors.AsType[E](err); !ok {
		return errors.Join(fmt.Errorf("want a %T", *new(E)), err)
	}
	return nil
}

func failingCalls(m *models) func(int) error {
	checked, maps, failing := m.signature("unusual", "checked"), m.signature("maps", ""), m.signature("loops", "failing")
	return func(i int) error {
		switch i % 4 {
		case 0:
			return expect[*tf.InputError](call(checked, time.Minute, longStrings(i, 10)))
		case 1:
			x := make([]float32, 1+rand.N(20_000))
			x[0] = float32(math.NaN())
			return expect[*tf.StatusError](call(checked, time.Minute, tf.Tensors{"x": tensor.Vector(x)}))
		case 2:
			in, err := mapInputs(i)
			if err != nil {
				return err
			}
			in["key"] = tensor.Scalar("absent" + strconv.Itoa(i))
			return expect[*tf.StatusError](call(maps, time.Minute, in))
		default:
			return expect[*tf.StatusError](call(failing, time.Minute, countTo(rand.Int64N(10))))
		}
	}
}

func cancelledCalls(m *models) func(int) error {
	count, dequeue := m.signature("stateful", "count"), m.signature("unusual", "dequeue")
	return func(i int) error {
		s, in := count, countTo(math.MaxInt64)
		if i%2 == 0 {
			s, in = dequeue, nil
		}
		if err := call(s, rand.N(500*time.Microsecond), in); !errors.Is(err, context.DeadlineExceeded) {
			return errors.Join(errors.New("want the deadline's error"), err)
		}
		return nil
	}
}

func forgottenOutputs(m *models) func(int) error {
	keep := tf.KeepOutputs()
	affine, reverse, maps := m.signature("affine", "", keep), m.signature("text", "reverse", keep), m.signature("maps", "", keep)
	return func(i int) error {
		switch i % 3 {
		case 0:
			return call(affine, time.Minute, floats(rand.N(100_000)))
		case 1:
			return call(reverse, time.Minute, longStrings(i, rand.N(30)))
		default:
			return callWithMap(maps, i)
		}
	}
}

// loadCycles loads and closes, in turn, models with weights, tables, loops and variants.
func loadCycles(m *models) func(int) error {
	return func(i int) error {
		name := []string{"mlp", "text", "lstm", "maps", "ranking"}[i%5]
		holder, err := tf.NewHolder(context.Background(), filepath.Join(m.folder, name), tf.HolderConfig{})
		if err != nil {
			return err
		}
		return holder.Close()
	}
}

func reloads(m *models) func(int) error {
	dir := filepath.Join(m.folder, "ranking")
	holder, err := tf.NewHolder(context.Background(), dir, tf.HolderConfig{})
	if err != nil {
		m.err = err
		return nil
	}
	m.open = append(m.open, holder)
	return func(int) error { return holder.Reload(context.Background(), dir) }
}
