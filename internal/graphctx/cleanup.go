package graphctx

import (
	"context"
	"errors"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// cleanup names the nodes that free a graph's private resources.
type cleanup struct {
	together []string // these run at once
	steps    []func(context.Context, *engine.Engine) error
}

func (c *cleanup) addVariable(n *graphdef.Nodes, v *variables.Variable) {
	if !v.Legacy {
		c.together = append(c.together, n.Add("DestroyResourceOp", nil, v.Node))
		return
	}
	// No op destroys a reference variable, so it is given an empty value.
	if nothing, err := tensor.Zeros(v.DType, tensor.Shape{0}); err == nil {
		attrs := graphdef.Attrs{"T": graphdef.Type(v.DType), "validate_shape": graphdef.Bool(false)}
		c.together = append(c.together, n.Add("Assign", attrs, v.Node, n.Const(nothing)))
	}
}

// addResource takes a node that names a resource other than a variable.
func (c *cleanup) addResource(n *graphdef.Nodes, op *graphdef.Op, node *tfpb.NodeDef) {
	switch {
	case op.MakesQueue: // TensorFlow's threads could touch a destroyed one
		c.addQueue(n, node)
	case node.Op == "MutexV2": // a lock does not keep its mutex alive, and can outlast the graph
	case node.Op == "OneShotIterator":
		destroy := n.Add("DestroyResourceOp", nil, node.Name)
		c.steps = append(c.steps, func(ctx context.Context, e *engine.Engine) error {
			_ = e.RunTargets(ctx, nil, destroy) // one whose start failed or was cancelled repeats that error
			return nil
		})
	default:
		c.together = append(c.together, n.Add("DestroyResourceOp", nil, node.Name))
	}
}

// addQueue closes a queue, and takes elements until it is empty.
func (c *cleanup) addQueue(n *graphdef.Nodes, queue *tfpb.NodeDef) {
	types := queue.Attr["component_types"].GetList().GetType()
	if queue.Op == "PriorityQueueV2" {
		types = slices.Concat([]int32{int32(tensor.Int64)}, types)
	}
	if len(types) == 0 { // an accumulator holds just one value
		return
	}
	closed := n.Add("QueueCloseV2", graphdef.Attrs{"cancel_pending_enqueues": graphdef.Bool(true)}, queue.Name)
	take := n.Add("QueueDequeueV2", graphdef.Attrs{"component_types": graphdef.List(&tfpb.AttrValue_ListValue{Type: types})}, queue.Name, "^"+closed)
	c.steps = append(c.steps, func(ctx context.Context, e *engine.Engine) (err error) {
		for err == nil {
			err = e.RunTargets(ctx, nil, take)
		}
		if errs.HasCode(err, errs.OutOfRange) {
			return nil
		}
		return err
	})
}

func (c *cleanup) run(ctx context.Context, e *engine.Engine) (failures error) {
	for _, step := range c.steps {
		failures = errors.Join(failures, step(ctx, e))
	}
	if len(c.together) == 0 {
		return failures
	}
	return errors.Join(failures, e.RunTargets(ctx, nil, c.together...))
}
