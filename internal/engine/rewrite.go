package engine

import (
	"errors"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Rewrite is a faster way to the outputs of a Request that has no effects.
type Rewrite struct {
	Inputs, Outputs []string // the tensors that stand for the Request's, in its order
	Targets         []string
	// Suits is given acquired inputs that fit their ports.
	Suits func([]*tensor.Tensor) bool
}

type rewritten struct {
	suits    func([]*tensor.Tensor) bool
	prepared *Prepared
}

func (p *Prepared) prepareRewritesLocked(req Request) error {
	moved := func(chosen, all Ports, to []string) Ports {
		chosen = slices.Clone(chosen)
		for i := range chosen {
			chosen[i].At = graphdef.ParseEndpoint(to[all.Index(chosen[i].Name)])
		}
		return chosen
	}
	for _, r := range req.Rewrites {
		prepared, err := p.engine.prepareLocked(p.key, moved(p.inputs, req.Inputs, r.Inputs), moved(p.outputs, req.Outputs, r.Outputs), r.Targets, p.flags)
		if err != nil {
			return err
		}
		prepared.isRewrite = true
		p.rewrites = append(p.rewrites, rewritten{r.Suits, prepared})
	}
	return nil
}

// fastest returns the best way to make a checked call.
func (c *Call) fastest() *Prepared {
	for i := 0; c.flags.OtherShapes && len(c.rewrites) > 0 && i < len(c.In); i++ {
		if !c.inputs[i].Fits(native.Layout(c.In[i]).Shape) {
			return c.Prepared
		}
	}
	for _, r := range c.rewrites {
		if r.suits(c.In) {
			return r.prepared
		}
	}
	return c.Prepared
}

// runRewritten leaves the last word on bad inputs to the graph as saved, whose
// errors name the model's own nodes.
func (c *Call) runRewritten(faster *Prepared) error {
	saved := c.Prepared
	c.Prepared = faster
	err := c.runChecked()
	if status, ok := errors.AsType[*errs.Status](err); !ok || status.Code == errs.ResourceExhausted || c.view != nil { // a view holds the frame
		return err
	}
	c.Prepared, c.run, c.limit, c.bare = saved, run{}, nil, false
	return c.runChecked()
}
