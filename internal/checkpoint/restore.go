package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Restore sets a set's variables. It reads and checks all values before it sets any.
func Restore(ctx context.Context, set *variables.Set, prefix string) error {
	r, err := newReader(set.List())
	if err != nil {
		return err
	}
	defer func() { native.CloseAll(r.values) }()
	err = Read(prefix,
		func(prefix string) error { return r.readAll(ctx, prefix) },
		func(string) error { return set.PutAll(ctx, r.found, r.values) })
	return errors.Join(err, r.session.Close())
}

// reader reads the values of some variables from a checkpoint.
type reader struct {
	wanted                []*variables.Variable
	session               *session.Session
	prefixInput, keyInput string
	restoreOps            map[tensor.DType]string

	prefix string
	found  []*variables.Variable
	values []*tensor.Tensor
}

func newReader(wanted []*variables.Variable) (*reader, error) {
	if len(wanted) == 0 {
		return nil, errNoVariables
	}
	n := graphdef.NewNodes("")
	r := &reader{
		wanted: wanted, restoreOps: map[tensor.DType]string{tensor.String: ""},
		prefixInput: n.Placeholder(tensor.String), keyInput: n.Placeholder(tensor.String),
	}
	for _, v := range wanted {
		r.restoreOps[v.DType] = ""
	}
	whole := n.Const(tensor.Vector([]string{""}))
	for dt := range r.restoreOps {
		r.restoreOps[dt] = n.Add("RestoreV2", graphdef.Attrs{"dtypes": graphdef.Types(dt)}, r.prefixInput, r.keyInput, whole)
	}
	e, err := fileEngine(n)
	if err != nil {
		return nil, err
	}
	r.session = session.New(e)
	return r, nil
}

func (r *reader) readAll(ctx context.Context, prefix string) error {
	native.CloseAll(r.values)
	r.prefix, r.found, r.values = prefix, nil, nil
	keys, err := listKeys(prefix)
	if err != nil {
		return err
	}
	var objects *tfpb.TrackableObjectGraph
	if keys[objectsKey] {
		if objects, err = r.readObjects(ctx); err != nil {
			return err
		}
	}
	matched, err := newContents(keys, objects).match(r.wanted)
	if err != nil {
		return err
	}
	if len(matched) == 0 {
		return errors.New("it has none of the context's variables")
	}
	for _, v := range r.wanted {
		key, ok := matched[v]
		if !ok {
			continue
		}
		t, err := r.read(ctx, key, v.DType)
		if err != nil {
			return fmt.Errorf("variable %q: %w", v.Name, err)
		}
		r.found, r.values = append(r.found, v), append(r.values, t)
		if err := v.Check(graphdef.SpecOf(t)); err != nil {
			return err
		}
	}
	return nil
}

// objectsKey holds the table of names that a tf.train.Checkpoint writes.
const objectsKey = "_CHECKPOINTABLE_OBJECT_GRAPH"

func (r *reader) readObjects(ctx context.Context) (*tfpb.TrackableObjectGraph, error) {
	kept, err := r.read(ctx, objectsKey, tensor.String)
	if err != nil {
		return nil, err
	}
	defer kept.Close()
	t, err := native.ToHost(kept, tensor.Limits{})
	if err != nil {
		return nil, err
	}
	serialized, err := tensor.Values[string](t)
	if err != nil {
		return nil, err
	}
	objects := new(tfpb.TrackableObjectGraph)
	return objects, proto.Unmarshal([]byte(strings.Join(serialized, "")), objects)
}

// read returns a tensor that stays in TensorFlow.
func (r *reader) read(ctx context.Context, key string, dt tensor.DType) (*tensor.Tensor, error) {
	keep := engine.Options{Flags: engine.Flags{KeepAll: true}}
	restore, err := r.session.Prepare([]string{r.prefixInput, r.keyInput}, []string{r.restoreOps[dt]}, nil, keep)
	if err != nil {
		return nil, err
	}
	values, err := restore.Run(ctx, tensor.Scalar(r.prefix), tensor.Vector([]string{key}))
	if err != nil {
		return nil, err
	}
	return values[0], nil
}
