package tf

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// TensorFlow's threads go on using a queue after they have let go of it, even
// after their run has ended. So a queue must last until its session has joined
// its threads. Only a named one does, and only if no op destroys it.

// queueOps make a queue, or something that waits as one does.
var queueOps = regexp.MustCompile(`^((Padding)?FIFO|RandomShuffle|Priority)Queue(V2)?$|^Barrier$|ConditionalAccumulator$`)

func isQueue(node *tfpb.NodeDef) bool {
	info, ok := lookupOp(node.Op)
	return ok && info.queue
}

// isUnnamedQueue leaves out those in functions, since a name would make the
// queues of two calls one.
func isUnnamedQueue(function string, node *tfpb.NodeDef) bool {
	return function == "" && sharedName(node) == "" && isQueue(node)
}

func hasUnnamedQueue(def *tfpb.GraphDef) bool {
	return slices.ContainsFunc(def.Node, func(node *tfpb.NodeDef) bool { return isUnnamedQueue("", node) })
}

// drainLater adds a node that closes a queue and takes an element from it.
func (a *adaptation) drainLater(queue *tfpb.NodeDef) {
	types := queue.Attr["component_types"].GetList().GetType()
	if queue.Op == "PriorityQueueV2" {
		types = slices.Concat([]int32{int32(tensor.Int64)}, types)
	}
	if len(types) == 0 { // an accumulator holds just one value
		return
	}
	closed := a.addNode("QueueCloseV2", attrs{"cancel_pending_enqueues": boolAttr(true)}, queue.Name)
	take := a.addNode("QueueDequeueV2", attrs{"component_types": listAttr(&tfpb.AttrValue_ListValue{Type: types})}, queue.Name, "^"+closed)
	a.drains = append(a.drains, take)
}

// drain frees a queue's elements, through the node that drainLater added.
func (e *engine) drain(ctx context.Context, take string) error {
	for {
		err := e.runOnce(ctx, nil, take)
		if status, ok := errors.AsType[*StatusError](err); ok && status.Code == OutOfRange {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
