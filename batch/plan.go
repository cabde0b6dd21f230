package batch

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// plan is how the calls of one signature are joined.
type plan struct {
	signature *engine.Prepared
	pad       []*tensor.Tensor // by input; nil for one that is not padded
	trimTo    []int            // by output: the input whose sizes it is cut to, or -1
}

func mayHaveRows(p engine.Port) bool { return p.AnyRank || len(p.Shape) > 0 && p.Shape[0] < 0 }

// rowsMayVary reports, of a port that may have rows, whether they can have several shapes.
func rowsMayVary(p engine.Port) bool { return p.AnyRank || slices.Contains(p.Shape[1:], -1) }

// checkBatchable refuses what can be seen without running the signature.
func checkBatchable(s *engine.Prepared) error {
	switch traits := s.Traits(); {
	case traits.SharesWork:
		return unbatchable("the graph batches them itself, in a BatchFunction")
	case traits.ChangesState:
		return unbatchable("it could change the model's state")
	case len(s.Outputs()) == 0:
		return unbatchable("it has no outputs")
	case !slices.ContainsFunc(s.Inputs(), mayHaveRows):
		return unbatchable("no input has a first dimension of unknown size")
	}
	for _, out := range s.Outputs() {
		if !mayHaveRows(out) {
			return unbatchable("output %q is %s, with no batch dimension; leave it out with tf.OnlyOutputs", out.Name, out.Spec)
		}
		if out.Kept && out.DType == tensor.Variant {
			return unbatchable("output %q is a kept variant, which cannot be cut into rows", out.Name)
		}
	}
	return nil
}

func (p *plan) init(c *Config) error {
	if err := checkBatchable(p.signature); err != nil {
		return err
	}
	inputs, outputs := p.signature.Inputs(), p.signature.Outputs()
	p.pad, p.trimTo = make([]*tensor.Tensor, len(inputs)), slices.Repeat([]int{-1}, len(outputs))
	for name, value := range c.Pad {
		i := inputs.Index(name)
		switch {
		case i < 0:
			return errs.Inputf(name, "Pad names the unknown input %q; the inputs are %s", name, inputs.Names())
		case value.DType() != inputs[i].DType || len(value.Shape()) > 0:
			return errs.Inputf(name, "the Pad value for %q is %s, want a scalar of %s", name, graphdef.SpecOf(value), inputs[i].DType)
		case !mayHaveRows(inputs[i]) || !rowsMayVary(inputs[i]):
			return errs.Inputf(name, "Pad names %q, which is %s; it needs a batch dimension and another of unknown size", name, inputs[i].Spec)
		}
		p.pad[i] = value
	}
	for name, input := range c.Trim {
		i := outputs.Index(name)
		switch {
		case i < 0:
			return errs.Inputf(name, "Trim names the unknown output %q; the outputs are %s", name, outputs.Names())
		case c.Pad[input] == nil:
			return errs.Inputf(input, "Trim cuts %q to the size of %q, which is not in Pad", name, input)
		}
		p.trimTo[i] = inputs.Index(input)
	}
	return nil
}

// dims returns a tensor's own shape, which must not be modified.
func dims(t *tensor.Tensor) []int64 { return native.Layout(t).Shape }

// hasRows reports whether t, as input i, has a batch dimension.
func (p *plan) hasRows(i int, t *tensor.Tensor) bool {
	return len(dims(t)) > 0 && mayHaveRows(p.signature.Inputs()[i])
}

// rowsOf returns 0 if the inputs do not agree on a number of rows.
func (p *plan) rowsOf(inputs []*tensor.Tensor) (rows int) {
	for i, t := range inputs {
		if !p.hasRows(i, t) {
			continue
		}
		n := int(dims(t)[0])
		if n == 0 || rows > 0 && n != rows {
			return 0
		}
		rows = n
	}
	return rows
}

// describe sets r's sizes, and returns a key that is equal for calls that can be
// joined. It returns nil for a call that must run alone.
func (p *plan) describe(r *request, key []byte) []byte {
	if r.rows = p.rowsOf(r.inputs); r.rows == 0 {
		return nil
	}
	for i, t := range r.inputs {
		if (*storage.Array)(t).Opaque() { // it was kept so as not to be copied
			return nil
		}
		shape := dims(t)
		key = append(key, byte(len(shape)))
		switch {
		case !p.hasRows(i, t):
			value, err := tensor.MarshalProto(t)
			if err != nil {
				return nil
			}
			sum := sha256.Sum256(value)
			key = append(key, sum[:]...)
		case p.pad[i] == nil || len(shape) == 1:
			key = appendSizes(key, shape[1:])
			r.fixedWidth += t.NumElements() / r.rows
		case t.NumElements() == 0: // padding would make something of nothing
			return nil
		default:
			// Inputs whose lengths disagree must still disagree once they are padded.
			r.lengths = append(r.lengths, shape[1:])
			key = append(key, byte(cmp.Compare(shape[1], r.lengths[0][0])))
		}
	}
	r.width = widthOf(r.fixedWidth, r.lengths, r.lengths)
	return key
}

func appendSizes(key []byte, sizes []int64) []byte {
	for _, size := range sizes {
		key = binary.AppendVarint(key, size)
	}
	return key
}

// widthOf returns the elements in one row, with each padded input as large as it is in a or b.
func widthOf(fixed int, a, b [][]int64) float64 {
	width := float64(max(fixed, 1))
	for i := range a {
		elements := 1.0
		for d, size := range a[i] {
			elements *= float64(max(size, b[i][d]))
		}
		width += elements
	}
	return width
}

// widen raises each size in shape to that in other.
func widen(shape, other []int64) {
	for d, size := range other {
		shape[d] = max(shape[d], size)
	}
}
