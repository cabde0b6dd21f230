package batch

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// joined holds the inputs of a batch, which share nothing that a caller could change.
type joined struct {
	calls  []*request
	inputs []*tensor.Tensor
	shapes [][][]int64 // by padded input, then by call: its own shape
	starts []int       // by call: its first row

	rows, filled      int // the callers' rows, and those with AllowedSizes' copies
	elements, padding int // in the inputs that have rows
	isPadded          bool
}

// join copies the calls' inputs together. They are being read, and of one group.
func (p *plan) join(calls []*request, c *Config) (_ *joined, err error) {
	b := &joined{calls: calls, inputs: slices.Clone(calls[0].inputs), shapes: make([][][]int64, len(p.pad))}
	for _, r := range calls {
		b.starts, b.rows = append(b.starts, b.rows), b.rows+r.rows
	}
	b.filled = c.filledSize(b.rows)
	for i, t := range b.inputs {
		if p.hasRows(i, t) {
			b.inputs[i], err = b.joinInput(i, p.pad[i])
		} else {
			b.inputs[i], err = copyOf(t)
		}
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (b *joined) joinInput(i int, pad *tensor.Tensor) (*tensor.Tensor, error) {
	shape := b.inputs[i].Shape()
	if pad != nil {
		b.shapes[i] = lists.Map(b.calls, func(r *request) []int64 { return dims(r.inputs[i]) })
		for _, own := range b.shapes[i] {
			widen(shape, own)
		}
	}
	shape[0] = int64(b.filled)
	all, err := tensor.Zeros(b.inputs[i].DType(), shape)
	if err != nil {
		return nil, err
	}
	width, own := all.NumElements()/b.filled, 0
	for _, r := range b.calls {
		own += r.inputs[i].NumElements()
	}
	if own < b.rows*width {
		b.isPadded = true
		copyElements(all, 0, pad, 0, 1)
		repeat(all, 0, 1)
	}
	for k, r := range b.calls {
		t := r.inputs[i]
		copyCorner(all, b.starts[k]*width, shape, t, 0, dims(t), dims(t))
	}
	repeat(all, (b.rows-1)*width, width) // zeros could be a value that the model refuses
	b.elements, b.padding = b.elements+all.NumElements(), b.padding+all.NumElements()-own
	return detached(all)
}

// part returns the inputs for some of a batch's rows.
func (p *plan) part(b *joined, from, to int) (inputs []*tensor.Tensor, err error) {
	if to-from == b.filled {
		return b.inputs, nil
	}
	inputs = slices.Clone(b.inputs)
	for i, t := range inputs {
		if !p.hasRows(i, t) {
			continue
		}
		if inputs[i], err = t.Slice(from, to); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// unpadded returns some rows of call k as its caller gave them. They come from the
// batch, since the caller may have left.
func (p *plan) unpadded(b *joined, k, from, to int) (inputs []*tensor.Tensor, err error) {
	inputs = slices.Clone(b.inputs)
	for i, t := range inputs {
		if !p.hasRows(i, t) {
			continue
		}
		shape := t.Shape()
		if b.shapes[i] != nil {
			copy(shape, b.shapes[i][k])
		}
		shape[0] = int64(to - from)
		if inputs[i], err = cut(t, b.starts[k]+from, shape); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// split returns each call's outputs, from those of a batch's parts.
func (p *plan) split(b *joined, parts [][]*tensor.Tensor) (_ [][]*tensor.Tensor, err error) {
	results := lists.Map(b.calls, func(*request) []*tensor.Tensor { return make([]*tensor.Tensor, len(p.trimTo)) })
	for i, out := range p.signature.Outputs() {
		all := parts[0][i]
		if len(parts) > 1 {
			if all, err = tensor.Concat(lists.Map(parts, func(part []*tensor.Tensor) *tensor.Tensor { return part[i] })...); err != nil {
				return nil, unbatchable("output %q has another shape for other rows: %w", out.Name, err)
			}
		}
		shape := all.Shape()
		for k, r := range b.calls {
			copy(shape, dims(all))
			if input := p.trimTo[i]; input >= 0 && !trim(shape, dims(b.inputs[input]), b.shapes[input], k) {
				return nil, unbatchable("output %q is %s, so Trim cannot cut it as input %q, which is %s",
					out.Name, graphdef.SpecOf(all), p.signature.Inputs()[input].Name, graphdef.SpecOf(b.inputs[input]))
			}
			shape[0] = int64(r.rows)
			if results[k][i], err = cut(all, b.starts[k], shape); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

// trim undoes in shape the padding of call k's input. It reports whether shape had that padding.
func trim(shape, padded []int64, own [][]int64, k int) bool {
	for d := 1; d < len(padded); d++ {
		if own[k][d] == padded[d] {
			continue
		}
		if d >= len(shape) || shape[d] != padded[d] {
			return false
		}
		shape[d] = own[k][d]
	}
	return true
}

// cut copies a corner of this shape from t, starting at a row. The
// result keeps nothing else of t alive.
func cut(t *tensor.Tensor, row int, shape tensor.Shape) (*tensor.Tensor, error) {
	part, err := tensor.Zeros(t.DType(), shape)
	if err != nil {
		return nil, err
	}
	copyCorner(part, 0, shape, t, row*product(dims(t)[1:]), dims(t), shape)
	if t.DType() == tensor.String { // a run's strings share one block
		texts := storage.Elements[string]((*storage.Array)(part))
		for i := range texts {
			texts[i] = strings.Clone(texts[i])
		}
	}
	return detached(part)
}

// copyOf is Clone for a tensor that a call holds, which its owner may close meanwhile.
func copyOf(t *tensor.Tensor) (*tensor.Tensor, error) {
	clone, err := tensor.Zeros(t.DType(), dims(t))
	if err != nil {
		return nil, err
	}
	copyElements(clone, 0, t, 0, t.NumElements())
	return detached(clone)
}

// detached also copies the tensors inside variants.
func detached(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType() == tensor.Variant {
		return t.Clone()
	}
	return t, nil
}

// copyCorner copies the first size[d] elements in each dimension d, between two
// arrays of one rank that start at the given elements.
func copyCorner(dst *tensor.Tensor, to int, dstShape []int64, src *tensor.Tensor, from int, srcShape, size []int64) {
	dstStep, srcStep, step := product(dstShape[1:]), product(srcShape[1:]), product(size[1:])
	if step == 0 || step == dstStep && step == srcStep {
		copyElements(dst, to, src, from, int(size[0])*step)
		return
	}
	for i := range int(size[0]) {
		copyCorner(dst, to+i*dstStep, dstShape[1:], src, from+i*srcStep, srcShape[1:], size[1:])
	}
}

func product(sizes []int64) int {
	n := 1
	for _, size := range sizes {
		n *= int(size)
	}
	return n
}

// repeat fills the rest of t with the n elements that start at from.
func repeat(t *tensor.Tensor, from, n int) {
	for ; n > 0 && from+n < t.NumElements(); n *= 2 {
		copyElements(t, from+n, t, from, min(n, t.NumElements()-from-n))
	}
}

func copyElements(dst *tensor.Tensor, to int, src *tensor.Tensor, from, n int) {
	d, s := (*storage.Array)(dst), (*storage.Array)(src)
	switch dt := dst.DType(); dt {
	case tensor.String:
		copy(storage.Elements[string](d)[to:], storage.Elements[string](s)[from:from+n])
	case tensor.Variant:
		copy(storage.Elements[tensor.VariantData](d)[to:], storage.Elements[tensor.VariantData](s)[from:from+n])
	default:
		width := dt.Size()
		copy(d.Bytes(width)[to*width:], s.Bytes(width)[from*width:(from+n)*width])
	}
}
