package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Tensors holds a call's inputs or outputs by name.
type Tensors = map[string]*tensor.Tensor

// Port ties a named input or output to a tensor of the graph.
type Port struct {
	graphdef.Spec
	At      graphdef.Endpoint
	Default *tensor.Tensor // of an Optional input
	Kept    bool           // an output that stays in TensorFlow

	slot int // its position among the route's feeds or fetches
}

// Ports are a call's inputs or outputs, in order.
type Ports []Port

// Index returns the position of the port with a name, or -1.
func (ports Ports) Index(name string) int {
	return slices.IndexFunc(ports, func(p Port) bool { return p.Name == name })
}

// Names lists the ports for an error message.
func (ports Ports) Names() string {
	return errs.QuoteAll(lists.Map(ports, func(p Port) string { return p.Name }))
}

// assignSlots returns the ports' tensors, sorted.
func (ports Ports) assignSlots() []graphdef.Endpoint {
	sorted := make([]*Port, len(ports))
	for i := range ports {
		sorted[i] = &ports[i]
	}
	slices.SortFunc(sorted, func(a, b *Port) int { return cmp.Or(strings.Compare(a.At.Node, b.At.Node), a.At.Index-b.At.Index) })
	for slot, port := range sorted {
		port.slot = slot
	}
	return lists.Map(sorted, func(p *Port) graphdef.Endpoint { return p.At })
}

// Request describes a call to prepare.
type Request struct {
	Key             string // names the call in errors, and to the observer
	Inputs, Outputs Ports
	Targets         []string  // nodes that run for their effects
	Rewrites        []Rewrite // the first that suits a call runs in its place
}

// Path returns the same text for requests that TensorFlow compiles as one.
func (r *Request) Path() string { return pathOf(r.Inputs, r.Outputs, r.Targets).key() }

// Options varies a prepared call. Package tf documents each.
type Options struct {
	Only, Keep []string
	Flags
}

// Flags are the Options that need no names.
type Flags struct{ HasOnly, KeepAll, IgnoreExtra, ForcePool, OtherShapes bool }

// Equal reports whether two Options prepare the same call.
func (o *Options) Equal(other *Options) bool {
	return o.Flags == other.Flags && slices.Equal(o.Only, other.Only) && slices.Equal(o.Keep, other.Keep)
}

// Prepared is a call whose names are resolved. It has no exported field, because
// tf.Signature is defined as this type.
type Prepared struct {
	engine          *Engine
	route           *route
	key             string
	inputs, outputs Ports
	flags           Flags
	couldKeepInputs bool
	rewrites        []rewritten
	isRewrite       bool

	member Member                    // nil outside a graph context
	latest *atomic.Pointer[Prepared] // with a member: this call on the last engine that it ran on
}

// Prepare resolves a call whose ports exist in the graph.
func (e *Engine) Prepare(req Request, o Options) (*Prepared, error) {
	if err := e.Enter(); err != nil {
		return nil, err
	}
	defer e.Leave()
	outputs, err := chooseOutputs(req.Outputs, &o)
	if err != nil {
		return nil, err
	}
	if err := checkFeedable(req.Inputs); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	asked, inputs := len(outputs), slices.Clone(req.Inputs)
	if asked < len(req.Outputs) && e.routes[pathOf(inputs, outputs, req.Targets).key()] == nil {
		if e.subsets[req.Key] < maxSubsets {
			e.subsets[req.Key]++
		} else {
			outputs = append(outputs, e.harmlessOutputs(req, outputs)...)
		}
	}
	p, err := e.prepareLocked(req.Key, inputs, outputs, req.Targets, o.Flags)
	if err != nil {
		return nil, err
	}
	if err := p.prepareRewritesLocked(req); err != nil {
		return nil, err
	}
	p.outputs = outputs[:asked]
	for _, r := range p.rewrites {
		r.prepared.outputs = r.prepared.outputs[:asked]
	}
	return p, nil
}

// prepareLocked takes over the ports.
func (e *Engine) prepareLocked(key string, inputs, outputs Ports, targets []string, flags Flags) (*Prepared, error) {
	r, err := e.routeLocked(pathOf(inputs, outputs, targets))
	if err != nil {
		return nil, err
	}
	return &Prepared{
		engine: e, route: r, key: key, inputs: inputs, outputs: outputs, flags: flags,
		couldKeepInputs: r.KeepsFeeds || slices.ContainsFunc(outputs, func(p Port) bool { return p.Kept }),
	}, nil
}

// maxSubsets bounds the compiled graphs that callers can pile up by choosing among
// one request's outputs. Later choices compute the other outputs too, and so share a graph.
const maxSubsets = 32

// harmlessOutputs returns the outputs that were not chosen, and that need no
// effect beyond those of the chosen ones.
func (e *Engine) harmlessOutputs(req Request, chosen Ports) Ports {
	index, feeds := e.Graph().Index, lists.Map(req.Inputs, func(p Port) graphdef.Endpoint { return p.At })
	running := index.Needed(append(lists.Map(chosen, func(p Port) string { return p.At.Node }), req.Targets...), feeds)
	return slices.DeleteFunc(slices.Clone(req.Outputs), func(out Port) bool {
		for name, node := range index.Needed([]string{out.At.Node}, feeds) {
			if _, runs := running[name]; !runs && (node.Traits.HasEffects() || node.Traits.Loops) {
				return true
			}
		}
		return chosen.Index(out.Name) >= 0 || out.DType == tensor.Resource
	})
}

func checkFeedable(inputs Ports) error {
	fedBy := make(map[graphdef.Endpoint]string, len(inputs))
	for _, in := range inputs {
		if in.DType == tensor.Resource {
			return errs.Inputf(in.Name, "input %q is a resource handle, which cannot be fed", in.Name)
		}
		if other, twice := fedBy[in.At]; twice {
			return errs.Inputf(in.Name, "inputs %q and %q are both the tensor %q, which can be fed only once", other, in.Name, in.At)
		}
		fedBy[in.At] = in.Name
	}
	return nil
}

func chooseOutputs(all Ports, o *Options) (Ports, error) {
	chosen := slices.Clone(all)
	if o.HasOnly {
		if len(o.Only) == 0 {
			return nil, errs.Inputf("", "OnlyOutputs needs at least one of %s", all.Names())
		}
		chosen = nil
		for _, name := range o.Only {
			i := all.Index(name)
			if i < 0 {
				return nil, unknownOutput(name, all)
			}
			if chosen.Index(name) < 0 {
				chosen = append(chosen, all[i])
			}
		}
	}
	for _, name := range o.Keep {
		if chosen.Index(name) < 0 {
			return nil, unknownOutput(name, chosen)
		}
	}
	for i := range chosen {
		out := &chosen[i]
		if out.DType == tensor.Resource {
			return nil, errs.Inputf(out.Name, "output %q is a resource handle, which cannot leave its session; "+
				"leave it out with tf.OnlyOutputs", out.Name)
		}
		out.Kept = o.KeepAll || slices.Contains(o.Keep, out.Name)
	}
	return chosen, nil
}

func unknownOutput(name string, outputs Ports) error {
	return errs.Inputf(name, "unknown output %q; the outputs are %s", name, outputs.Names())
}

var zeroPrepared Prepared

// orZero lets a nil Prepared describe itself as empty, and fail its calls.
func (p *Prepared) orZero() *Prepared {
	if p == nil {
		return &zeroPrepared
	}
	return p
}

// Key returns the call's name.
func (p *Prepared) Key() string { return p.orZero().key }

// Inputs returns the inputs, which must not be modified.
func (p *Prepared) Inputs() Ports { return p.orZero().inputs }

// Outputs returns the outputs, which must not be modified.
func (p *Prepared) Outputs() Ports { return p.orZero().outputs }

// Engine returns the engine that prepared the call.
func (p *Prepared) Engine() *Engine { return p.orZero().engine }

// Traits says what a run could do.
func (p *Prepared) Traits() graphdef.Traits { return p.route.Traits }

// CheckComplete looks for what would fail every call: a placeholder that is not
// fed, or an op with no kernel. TensorFlow may yet optimize either away.
func (p *Prepared) CheckComplete() error {
	index := p.engine.Graph().Index
	needed := p.route.needed(index)
	for name, node := range needed {
		if strings.HasPrefix(node.Op, "Placeholder") && len(node.Inputs) == 0 && !slices.Contains(p.route.feeds, graphdef.Endpoint{Node: name}) {
			return fmt.Errorf("it needs the placeholder %q, which is not among its inputs", name)
		}
	}
	if op := index.MissingKernel(needed); op != "" {
		return fmt.Errorf("the TensorFlow library has no kernel for its %s", op)
	}
	return nil
}

// Warm reports whether a run has been timed.
func (p *Prepared) Warm() bool { return p.route.timings.Warm() }

// Compile does the slow part of a first call, and runs none of the graph's ops.
func (p *Prepared) Compile(ctx context.Context) error {
	for _, r := range p.rewrites {
		if err := r.prepared.Compile(ctx); err != nil {
			return err
		}
	}
	if len(p.rewrites) > 0 { // few calls need the graph as saved
		return nil
	}
	return p.engine.compile(ctx, p.route)
}

// Run makes a call for our own purposes. The observer does not see it, and the
// user's limit does not count it.
func (p *Prepared) Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	return p.run(ctx, inputs, false)
}

func (p *Prepared) run(ctx context.Context, inputs []*tensor.Tensor, isUsers bool) ([]*tensor.Tensor, error) {
	if ctx == nil {
		return nil, errs.ErrNilContext
	}
	c := p.NewCall(ctx)
	defer c.End()
	copy(c.In, inputs)
	c.isUsers = isUsers
	if err := c.attempt(); err != nil {
		return nil, err
	}
	return slices.Clone(c.Out), nil
}
