package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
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
	namesakes             map[string]int // how many variables have each name within their graphs
	session               *engine.Session
	prefixInput, keyInput string
	restoreOps            map[tensor.DType]string

	prefix     string
	objectKeys map[string][]string // by themselves, and by the Python variable's name; nil until needed
	found      []*variables.Variable
	values     []*tensor.Tensor
}

func newReader(wanted []*variables.Variable) (*reader, error) {
	if len(wanted) == 0 {
		return nil, errNoVariables
	}
	n := graphdef.NewNodes("")
	r := &reader{
		wanted: wanted, namesakes: map[string]int{}, restoreOps: map[tensor.DType]string{tensor.String: ""},
		prefixInput: n.Placeholder(tensor.String), keyInput: n.Placeholder(tensor.String),
	}
	for _, v := range wanted {
		r.restoreOps[v.DType] = ""
		r.namesakes[cmp.Or(v.LocalName, v.Name)]++
	}
	whole := n.Const(tensor.Vector([]string{""}))
	for dt := range r.restoreOps {
		r.restoreOps[dt] = n.Add("RestoreV2", graphdef.Attrs{"dtypes": graphdef.Types(dt)}, r.prefixInput, r.keyInput, whole)
	}
	e, err := fileEngine(n)
	if err != nil {
		return nil, err
	}
	r.session = engine.NewSession(e)
	return r, nil
}

func (r *reader) readAll(ctx context.Context, prefix string) error {
	native.CloseAll(r.values)
	r.prefix, r.objectKeys, r.found, r.values = prefix, nil, nil, nil
	for _, v := range r.wanted {
		t, err := r.readVariable(ctx, v.Name, v.DType)
		if t == nil && err == nil && v.LocalName != "" && r.namesakes[v.LocalName] == 1 {
			t, err = r.readVariable(ctx, v.LocalName, v.DType)
		}
		switch {
		case err != nil:
			return fmt.Errorf("variable %q: %w", v.Name, err)
		case t != nil:
			r.found, r.values = append(r.found, v), append(r.values, t)
			if err := v.Check(graphdef.SpecOf(t)); err != nil {
				return err
			}
		case v.LocalName == "":
			return errs.Inputf(v.Name, "it has no variable %q", v.Name)
		}
	}
	if len(r.found) == 0 {
		return errors.New("it has none of the context's variables")
	}
	return nil
}

// readVariable returns nil if the checkpoint has no such variable. TensorFlow
// logs every key that is not there, so it guesses as few as it can.
func (r *reader) readVariable(ctx context.Context, name string, dt tensor.DType) (*tensor.Tensor, error) {
	if len(r.objectKeys) == 0 {
		if t, err := r.read(ctx, name, dt); t != nil || err != nil {
			return t, err
		}
	}
	if r.objectKeys == nil {
		if err := r.readObjects(ctx); err != nil {
			return nil, err
		}
	}
	if byPath := name + "/.ATTRIBUTES/VARIABLE_VALUE"; r.objectKeys[byPath] != nil {
		name = byPath
	}
	switch keys := r.objectKeys[name]; len(keys) {
	case 0:
		return nil, nil
	case 1:
		return r.read(ctx, keys[0], dt)
	default:
		return nil, errs.Inputf(name, "several variables in the checkpoint have this name: %s", errs.QuoteAll(slices.Sorted(slices.Values(keys))))
	}
}

// readObjects reads the table of names that a tf.train.Checkpoint writes.
func (r *reader) readObjects(ctx context.Context) error {
	r.objectKeys = map[string][]string{}
	kept, err := r.read(ctx, "_CHECKPOINTABLE_OBJECT_GRAPH", tensor.String)
	if kept == nil {
		return err
	}
	defer kept.Close()
	t, err := native.ToHost(kept, tensor.Limits{})
	if err != nil {
		return err
	}
	serialized, err := tensor.Values[string](t)
	if err != nil {
		return err
	}
	objects := new(tfpb.TrackableObjectGraph)
	err = proto.Unmarshal([]byte(strings.Join(serialized, "")), objects)
	for _, object := range objects.Nodes {
		for _, value := range object.Attributes {
			r.objectKeys[value.FullName] = append(r.objectKeys[value.FullName], value.CheckpointKey)
			r.objectKeys[value.CheckpointKey] = []string{value.CheckpointKey}
		}
	}
	return err
}

// read returns a tensor that stays in TensorFlow, or nil if there is no such key.
func (r *reader) read(ctx context.Context, key string, dt tensor.DType) (*tensor.Tensor, error) {
	keep := engine.Options{Flags: engine.Flags{KeepAll: true}}
	restore, err := r.session.Prepare([]string{r.prefixInput, r.keyInput}, []string{r.restoreOps[dt]}, nil, keep)
	if err != nil {
		return nil, err
	}
	values, err := restore.Run(ctx, tensor.Scalar(r.prefix), tensor.Vector([]string{key}))
	switch {
	case errs.Mentions(err, "not found in checkpoint"): // a missing data file has the same code
		return nil, nil
	case err != nil:
		return nil, err
	}
	return values[0], nil
}
