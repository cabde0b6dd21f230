package graphdef

import (
	"errors"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Release names the nodes that free what some resources hold.
type Release struct {
	destroy  []string // these run together
	mayFail  []string
	dequeues []string // each runs until its queue is empty
}

// Add adds the nodes for a variable, table, queue or other resource. handle is
// the node that gives it, and def declares it.
func (r *Release) Add(n *Nodes, handle string, def *tfpb.NodeDef) {
	switch op, _ := LookupOp(def.Op); {
	case op.MakesQueue: // TensorFlow's threads could touch a destroyed one
		r.addQueue(n, handle, def)
	case def.Op == "MutexV2": // a lock does not keep its mutex alive, and can outlast the graph
	case def.Op == "OneShotIterator": // one whose start failed or was cancelled repeats that error
		r.mayFail = append(r.mayFail, n.Add("DestroyResourceOp", nil, handle))
	case IsVariable(def.Op) && def.Op != "VarHandleOp": // no op destroys a reference variable
		if nothing, err := tensor.Zeros(tensor.DType(def.Attr["dtype"].GetType()), tensor.Shape{0}); err == nil {
			attrs := Attrs{"T": def.Attr["dtype"], "validate_shape": Bool(false)}
			r.destroy = append(r.destroy, n.Add("Assign", attrs, handle, n.Const(nothing)))
		}
	default:
		r.destroy = append(r.destroy, n.Add("DestroyResourceOp", nil, handle))
	}
}

func (r *Release) addQueue(n *Nodes, handle string, def *tfpb.NodeDef) {
	types := def.Attr["component_types"].GetList().GetType()
	if def.Op == "PriorityQueueV2" {
		types = slices.Concat([]int32{int32(tensor.Int64)}, types)
	}
	if len(types) == 0 { // an accumulator holds just one value
		return
	}
	closed := n.Add("QueueCloseV2", Attrs{"cancel_pending_enqueues": Bool(true)}, handle)
	attrs := Attrs{"component_types": List(&tfpb.AttrValue_ListValue{Type: types})}
	r.dequeues = append(r.dequeues, n.Add("QueueDequeueV2", attrs, handle, "^"+closed))
}

// Run frees the resources, with a function that runs nodes.
func (r *Release) Run(run func(targets ...string) error) (failures error) {
	for _, target := range r.mayFail {
		_ = run(target)
	}
	if len(r.destroy) > 0 { // before the queues, which can take long
		failures = run(r.destroy...)
	}
	for _, dequeue := range r.dequeues {
		var err error
		for err == nil {
			err = run(dequeue)
		}
		if !errs.HasCode(err, errs.OutOfRange) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func mentionsVariant(attrs Attrs) bool {
	for _, attr := range attrs {
		if tensor.DType(attr.GetType()) == tensor.Variant || slices.Contains(attr.GetList().GetType(), int32(tensor.Variant)) {
			return true
		}
	}
	return false
}

// noteHolderLocked looks at whether a node could hold a variant after its run.
func (x *Index) noteHolderLocked(function string, node *tfpb.NodeDef) {
	if !mentionsVariant(node.Attr) && !strings.Contains(node.Op, "Iterator") || IsOwn(node.Name) {
		return
	}
	op, ok := LookupOp(node.Op)
	switch {
	case !ok || !op.TouchesState() || strings.Contains(node.Op, "Dataset") || SharedName(node) == Anonymous:
	case node.Op == "MultiDeviceIterator": // its kernel keeps it alive, and nothing empties it
		x.facts.HiddenHolders = true
	case (op.NamesResource() || IsVariable(node.Op)) && function == "":
		x.holders = append(x.holders, node)
	case op.NamesResource() && SharedName(node) != "":
		x.holders = append(x.holders, &tfpb.NodeDef{Op: node.Op, Attr: node.Attr, Device: node.Device})
	case op.Attr("shared_name") != nil || strings.HasPrefix(node.Op, "GetSessionHandle"):
		x.facts.HiddenHolders = true
	}
}

// ReleaseVariants adds the nodes that free each resource which could hold a variant.
func (x *Index) ReleaseVariants(n *Nodes) *Release {
	x.mu.RLock()
	defer x.mu.RUnlock()
	r := new(Release)
	for _, holder := range x.holders {
		handle := holder.Name
		if handle == "" { // it is in a function
			handle = n.AddLike(holder, holder.Op)
		}
		if holder.Op == "Iterator" || holder.Op == "IteratorV2" {
			r.emptyIterator(n, handle, holder)
		} else {
			r.Add(n, handle, holder)
		}
	}
	return r
}

// emptyIterator gives an iterator a dataset with no elements. Destroying it would
// not free its dataset, since its kernel keeps it alive until the session is deleted.
func (r *Release) emptyIterator(n *Nodes, handle string, def *tfpb.NodeDef) {
	zero, one := n.Const(tensor.Scalar[int64](0)), n.Const(tensor.Scalar[int64](1))
	scalars := List(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShape{{}}})
	empty := n.Add("RangeDataset", Attrs{"output_types": Types(tensor.Int64), "output_shapes": scalars}, zero, zero, one)
	// This op takes its elements to be whatever it is told.
	typed := n.Add("AssertCardinalityDataset", Attrs{"output_types": def.Attr["output_types"], "output_shapes": def.Attr["output_shapes"]}, empty, zero)
	r.destroy = append(r.destroy, n.Add("MakeIterator", nil, typed, handle))
}
