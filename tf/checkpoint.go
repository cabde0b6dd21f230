package tf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Save writes the variables to a TensorFlow checkpoint, keyed by their names: the
// files prefix.index and prefix.data-*, on this machine. It is an error if a
// shared variable has no value. A failure leaves an earlier checkpoint whole.
func (c *GraphContext) Save(ctx context.Context, prefix string) error {
	err := c.visit(ctx)
	if err == nil {
		defer c.leave()
		err = writeCheckpoint(prefix, func(staged string) error { return c.save(ctx, staged) })
	}
	if err != nil {
		return fmt.Errorf("tf: save checkpoint %s: %w", prefix, err)
	}
	return nil
}

var errNoVariables = errors.New("the context has no variables; add its graphs first")

func (c *GraphContext) save(ctx context.Context, prefix string) error {
	vars, unset, err := c.variables.split(ctx)
	if err != nil {
		return err
	}
	for _, v := range unset {
		if v.localName == "" || len(vars) == 0 {
			return c.variables.uninitialized(v)
		}
	}
	if len(vars) == 0 {
		return errNoVariables
	}
	values, err := c.variables.fetch(ctx, vars, readNode, KeepOutputs())
	if err != nil {
		return err
	}
	defer closeAll(values)
	for i, v := range vars {
		if err := v.checkValue(values[i].DType(), values[i].Shape()); err != nil {
			return err // Restore would refuse the checkpoint
		}
	}

	b, feeds := NewBuilder(), Tensors{}
	placeholders := make([]Output, len(vars))
	for i, v := range vars {
		placeholders[i] = b.Placeholder("", v.DType, nil)
		feeds[placeholders[i].Name()] = values[i]
	}
	keys := mapped(vars, func(v *variable) string { return v.Name })
	save := b.Op("SaveV2", nil, prefix, keys, make([]string, len(keys)), placeholders)
	s, err := fileSession(b)
	if err != nil {
		return err
	}
	return errors.Join(s.engine.runOnce(ctx, feeds, save.Name()), s.Close())
}

// fileSession runs checkpoint ops in this process, wherever the variables are.
func fileSession(b *Builder) (*Session, error) {
	g, err := b.Build()
	if err != nil {
		return nil, err
	}
	return NewSession(g, WithGPUs())
}

// Restore sets the variables from a checkpoint: one of ours, of a
// tf.compat.v1.train.Saver or of a tf.train.Checkpoint. It must hold every
// shared variable, and may lack private ones. All values are read and checked
// first, so a wrong or damaged checkpoint changes nothing.
func (c *GraphContext) Restore(ctx context.Context, prefix string) error {
	if err := c.restore(ctx, prefix); err != nil {
		return fmt.Errorf("tf: restore checkpoint %s: %w", prefix, err)
	}
	return nil
}

func (c *GraphContext) restore(ctx context.Context, prefix string) error {
	if err := c.visit(ctx); err != nil {
		return err
	}
	defer c.leave()
	r := &restoration{wanted: c.variables.sorted(), readers: map[tensor.DType]string{tensor.String: ""}, namesakes: map[string]int{}}
	if len(r.wanted) == 0 {
		return errNoVariables
	}
	for _, v := range r.wanted {
		r.readers[v.DType] = ""
		r.namesakes[cmp.Or(v.localName, v.Name)]++
	}
	b := NewBuilder()
	file, key := b.Placeholder("prefix", tensor.String, nil), b.Placeholder("key", tensor.String, nil)
	for dt := range r.readers {
		r.readers[dt] = b.Op("RestoreV2", Attrs{"dtypes": []tensor.DType{dt}}, file, key, []string{""}).Name()
	}
	var err error
	if r.session, err = fileSession(b); err != nil {
		return err
	}
	defer func() { closeAll(r.values) }()
	err = readCheckpoint(prefix, func(prefix string) error { return r.readAll(ctx, prefix) }, func(string) error {
		assign, err := c.variables.prepareWrite(ctx, r.found...)
		if err != nil {
			return err
		}
		return assign.callUnobserved(ctx, r.values, nil)
	})
	return errors.Join(err, r.session.Close())
}

// restoration reads the values of a context's variables from a checkpoint.
type restoration struct {
	wanted    []*variable
	namesakes map[string]int // how many variables have each name within their graphs
	session   *Session
	readers   map[tensor.DType]string

	prefix     string
	objectKeys map[string][]string // by themselves, and by the Python variable's name; nil until needed
	found      []*variable
	values     []*tensor.Tensor
}

func (r *restoration) readAll(ctx context.Context, prefix string) error {
	closeAll(r.values)
	r.prefix, r.objectKeys, r.found, r.values = prefix, nil, nil, nil
	for _, v := range r.wanted {
		t, err := r.readVariable(ctx, v.Name, v.DType)
		if t == nil && err == nil && v.localName != "" && r.namesakes[v.localName] == 1 {
			t, err = r.readVariable(ctx, v.localName, v.DType)
		}
		switch {
		case err != nil:
			return fmt.Errorf("variable %q: %w", v.Name, err)
		case t != nil:
			r.found, r.values = append(r.found, v), append(r.values, t)
			if err := v.checkValue(t.DType(), t.Shape()); err != nil {
				return err
			}
		case v.localName == "":
			return inputErrorf(v.Name, "it has no variable %q", v.Name)
		}
	}
	if len(r.found) == 0 {
		return errors.New("it has none of the context's variables")
	}
	return nil
}

// readVariable returns nil if the checkpoint has no such variable. TensorFlow
// logs every key that is not there, so it guesses as few as it can.
func (r *restoration) readVariable(ctx context.Context, name string, dt tensor.DType) (*tensor.Tensor, error) {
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
		return nil, inputErrorf(name, "several variables in the checkpoint have this name: %s", quoteAll(slices.Sorted(slices.Values(keys))))
	}
}

// readObjects reads the table of names that a tf.train.Checkpoint writes.
func (r *restoration) readObjects(ctx context.Context) error {
	r.objectKeys = map[string][]string{}
	kept, err := r.read(ctx, "_CHECKPOINTABLE_OBJECT_GRAPH", tensor.String)
	if kept == nil {
		return err
	}
	defer kept.Close()
	t, err := toHost(kept, nil)
	if err != nil {
		return err
	}
	serialized, err := tensor.Values[string](t)
	objects := new(tfpb.TrackableObjectGraph)
	if err == nil {
		err = proto.Unmarshal([]byte(strings.Join(serialized, "")), objects)
	}
	for _, object := range objects.Nodes {
		for _, value := range object.Attributes {
			r.objectKeys[value.FullName] = append(r.objectKeys[value.FullName], value.CheckpointKey)
			r.objectKeys[value.CheckpointKey] = []string{value.CheckpointKey}
		}
	}
	return err
}

// read returns a tensor that stays in TensorFlow, or nil if there is no such key.
func (r *restoration) read(ctx context.Context, key string, dt tensor.DType) (*tensor.Tensor, error) {
	reader, err := r.session.Prepare([]string{"prefix", "key"}, []string{r.readers[dt]}, nil, KeepOutputs())
	if err != nil {
		return nil, err
	}
	var value [1]*tensor.Tensor
	err = reader.callUnobserved(ctx, []*tensor.Tensor{tensor.Scalar(r.prefix), tensor.Vector([]string{key})}, value[:])
	// A missing data file has the same code.
	if status, ok := errors.AsType[*StatusError](err); ok && status.Code == NotFound && strings.Contains(status.Message, "not found in checkpoint") {
		return nil, nil
	}
	return value[0], err
}
