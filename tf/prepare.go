package tf

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// prepare makes the Signature for ports that exist in the graph. The caller has
// entered the engine.
func (e *engine) prepare(key string, ins, outs []port, targets []string, opts []CallOption) (*Signature, error) {
	o := collectCallOptions(opts)
	outs, err := chooseOutputs(outs, o)
	if err != nil {
		return nil, err
	}
	fedBy := make(map[endpoint]string, len(ins))
	for _, in := range ins {
		if in.DType == tensor.Resource {
			return nil, inputErrorf(in.Name, "input %q is a resource handle, which cannot be fed", in.Name)
		}
		if other, twice := fedBy[in.at]; twice {
			return nil, inputErrorf(in.Name, "inputs %q and %q are both the tensor %q, which can be fed only once", other, in.Name, in.at)
		}
		fedBy[in.at] = in.Name
	}
	r, err := e.route(endpointsOf(ins), endpointsOf(outs), targets)
	if err != nil {
		return nil, err
	}
	if r.sumsVariants {
		ins = slices.Clone(ins)
		e.markSummed(r, ins, outs, targets)
	}
	return &Signature{
		engine: e, route: r, key: key, inputs: ins, outputs: outs,
		ignoreExtra: o.ignoreExtra, forcePool: o.forcePool,
		couldKeepInputs: r.keepsFeeds || slices.ContainsFunc(outs, func(p port) bool { return p.kept }),
	}, nil
}

func chooseOutputs(all []port, o *callOptions) ([]port, error) {
	chosen := slices.Clone(all)
	if o.hasOnly {
		if len(o.only) == 0 {
			return nil, inputErrorf("", "OnlyOutputs needs at least one of %s", namesOf(all))
		}
		chosen = nil
		for _, name := range o.only {
			i := indexOf(all, name)
			if i < 0 {
				return nil, unknownOutput(name, all)
			}
			if indexOf(chosen, name) < 0 {
				chosen = append(chosen, all[i])
			}
		}
	}
	for _, name := range o.keep {
		if indexOf(chosen, name) < 0 {
			return nil, unknownOutput(name, chosen)
		}
	}
	for i := range chosen {
		out := &chosen[i]
		if out.DType == tensor.Resource {
			return nil, inputErrorf(out.Name, "output %q is a resource handle, which cannot leave its session; "+
				"leave it out with tf.OnlyOutputs", out.Name)
		}
		out.kept = o.keepAll || slices.Contains(o.keep, out.Name)
	}
	return chosen, nil
}

func unknownOutput(name string, outputs []port) error {
	return inputErrorf(name, "unknown output %q; the outputs are %s", name, namesOf(outputs))
}
