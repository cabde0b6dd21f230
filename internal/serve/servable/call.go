package servable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

// The method names of signatures.
const (
	predictMethod  = "tensorflow/serving/predict"
	ClassifyMethod = "tensorflow/serving/classify"
	RegressMethod  = "tensorflow/serving/regress"
)

// maxFiltered bounds what clients can pile up by choosing outputs. Further choices are not batched.
const maxFiltered = 64

var errBatching = errors.New("cannot batch")

// Call is a signature with a choice of its outputs.
type Call struct {
	Key             string
	Inputs, Outputs []tf.Spec

	signature *tf.Signature
	batcher   *batch.Batcher // or nil
}

type callKey struct{ signature, outputs string }

// Run makes the call, in a batch if it can.
func (c *Call) Run(ctx context.Context, in tf.Tensors) (tf.Tensors, error) {
	if c.batcher != nil && c.hasDeclaredShapes(in) { // the first dimension of another shape need not count rows
		return c.batcher.Call(ctx, in)
	}
	return c.signature.Call(ctx, in)
}

func (c *Call) hasDeclaredShapes(in tf.Tensors) bool {
	return !slices.ContainsFunc(c.Inputs, func(spec tf.Spec) bool {
		t := in[spec.Name]
		return t != nil && !(*graphdef.Spec)(&spec).Fits(t.Shape())
	})
}

// Find returns the key of a signature, or of the default one for an empty name,
// and whether the version has it.
func (v *Version) Find(name string) (key string, found bool) {
	key = v.model().Key(name)
	return key, v.model().Has(key)
}

// CheckMethod refuses a signature of another method, if the settings ask for that.
func (v *Version) CheckMethod(key string, allowed ...string) error {
	if !v.settings.CheckMethodNames {
		return nil
	}
	if method := v.model().SignatureDefs()[key].GetMethodName(); !slices.Contains(allowed, method) {
		return statuses.Invalidf("Expected signature method_name to be one of %q. Was: %s", allowed, method)
	}
	return nil
}

// PredictCall is Call for the predict method.
func (v *Version) PredictCall(key string, outputs []string) (*Call, error) {
	if err := v.CheckMethod(key, predictMethod, ClassifyMethod, RegressMethod); err != nil {
		return nil, err
	}
	return v.Call(key, outputs)
}

// Call prepares a signature. With no outputs named, it has them all.
func (v *Version) Call(key string, outputs []string) (*Call, error) {
	all, err := v.cachedCall(callKey{signature: key}, nil)
	if len(outputs) == 0 {
		return all, err
	}
	outputs = slices.Sorted(slices.Values(outputs))
	if err == nil { // else the filter may yet leave out what cannot be fetched
		if err := checkFilter(outputs, all.Outputs); err != nil {
			return nil, err
		}
		if len(outputs) == len(all.Outputs) {
			return all, nil
		}
	}
	return v.cachedCall(callKey{key, fmt.Sprintf("%q", outputs)}, outputs)
}

func checkFilter(sorted []string, outputs []tf.Spec) error {
	for i, name := range sorted {
		if i > 0 && name == sorted[i-1] {
			return statuses.Invalidf("duplicate output tensor alias: %s", name)
		}
		if !hasName(outputs, name) {
			return statuses.Invalidf("output tensor alias not found in signature: %.200s Outputs expected to be in the set %s.", name, setOf(outputs))
		}
	}
	return nil
}

func (v *Version) cachedCall(key callKey, outputs []string) (*Call, error) {
	v.mu.RLock()
	c := v.calls[key]
	v.mu.RUnlock()
	if c != nil {
		return c, nil
	}
	options := []tf.CallOption{tf.AllowOtherShapes()}
	if outputs != nil {
		options = append(options, tf.OnlyOutputs(outputs...))
	}
	s, err := v.Model.Signature(key.signature, options...)
	if err != nil {
		return nil, err
	}
	c = &Call{Key: key.signature, Inputs: s.Inputs(), Outputs: s.Outputs(), signature: s}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.calls[key] != nil || outputs != nil && v.filtered == maxFiltered {
		return cmp.Or(v.calls[key], c), nil
	}
	if err := v.addBatcher(c); err != nil {
		return nil, err
	}
	if v.calls[key] = c; outputs != nil {
		v.filtered++
	}
	return c, nil
}

func (v *Version) addBatcher(c *Call) (err error) {
	if v.batching == nil {
		return nil
	}
	c.batcher, err = batch.New(c.signature, *v.batching)
	if errors.Is(err, batch.ErrUnbatchable) {
		v.settings.Log.Info("a signature is served without batching", "model", v.Name, "version", v.Number, "signature", c.Key, "reason", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errBatching, err)
	}
	return nil
}

// Signatures returns the SignatureDefs, as TF Serving's metadata has them.
func (v *Version) Signatures() (*servingpb.SignatureDefMap, error) {
	all := &servingpb.SignatureDefMap{SignatureDef: map[string]*servingpb.SignatureDef{}}
	for key, def := range v.model().SignatureDefs() {
		serialized, err := proto.Marshal(def)
		if err != nil {
			return nil, err
		}
		all.SignatureDef[key] = new(servingpb.SignatureDef)
		if err := proto.Unmarshal(serialized, all.SignatureDef[key]); err != nil {
			return nil, err
		}
	}
	return all, nil
}
