package graphdef

import (
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Op describes an op in the library's registry.
type Op struct {
	Def    *tfpb.OpDef
	Kind   Kind
	Traits Traits // of the op alone, without the functions that a node gives it
	// MakesQueue is set for a queue, or a resource that waits as one does.
	MakesQueue bool
	// makesSessionVariant is set if its variant output could point into the session.
	makesSessionVariant bool
}

var knownOps sync.Map // op type to *Op

// LookupOp describes an op. The library must be loaded. Misses are not
// remembered, because an op library may be loaded later.
func LookupOp(opType string) (*Op, bool) {
	if op, ok := knownOps.Load(opType); ok {
		return op.(*Op), true
	}
	scratch := cbridge.NewGraph()
	defer scratch.Delete()
	def := new(tfpb.OpDef)
	if data, err := scratch.OpDef(opType); err != nil || proto.Unmarshal(data, def) != nil || def.Name != opType {
		return nil, false
	}
	op := describeOp(def)
	knownOps.Store(opType, op)
	return op, true
}

func describeOp(def *tfpb.OpDef) *Op {
	name := def.Name
	op := &Op{Def: def, MakesQueue: queueOps.MatchString(name)}
	op.Kind = kindOf(name, op.TouchesState())
	op.Traits = Traits{
		KeepsFeeds:        op.Kind > Loops,
		ChangesState:      op.Kind > Loops && !tracelessOps.MatchString(name),
		WritesFeeds:       writerOps.MatchString(name),
		OutputsAliasState: strings.HasPrefix(name, "LookupTableExport") || slices.ContainsFunc(def.OutputArg, (*tfpb.OpDef_ArgDef).GetIsRef),
		Loops:             op.Kind == Loops,
		SharesWork:        op.Kind == Batches,
		WaitsOtherwise:    op.Kind == Waits || op.Kind == Batches,
		ResetsIterator:    resetOps.MatchString(name),
	}
	if threadHoldingOps.MatchString(name) {
		op.Traits.HeldThreads = 1
	}
	op.makesSessionVariant = (op.TouchesState() || strings.Contains(name, "Dataset")) && hasArgOf(def.OutputArg, tensor.Variant)
	return op
}

// TouchesState reports whether the op is stateful, or takes a resource or a reference.
func (o *Op) TouchesState() bool {
	return o.Def.IsStateful || o.TakesResource() || slices.ContainsFunc(o.Def.InputArg, (*tfpb.OpDef_ArgDef).GetIsRef)
}

// Blocks reports whether the op can wait for something other than its inputs.
func (o *Op) Blocks() bool { return o.Kind >= Waits }

func hasArgOf(args []*tfpb.OpDef_ArgDef, dt tensor.DType) bool {
	return slices.ContainsFunc(args, func(arg *tfpb.OpDef_ArgDef) bool { return tensor.DType(arg.Type) == dt })
}

// TakesResource reports whether an input of the op is always a resource handle.
func (o *Op) TakesResource() bool { return hasArgOf(o.Def.InputArg, tensor.Resource) }

// NamesResource reports whether the op can run just to give the handle of its resource.
func (o *Op) NamesResource() bool {
	return o.Attr("shared_name") != nil && len(o.Def.InputArg) == 0 && len(o.Def.OutputArg) == 1 && hasArgOf(o.Def.OutputArg, tensor.Resource)
}

// Attr returns nil if the op has no such attribute.
func (o *Op) Attr(name string) *tfpb.OpDef_AttrDef {
	for _, attr := range o.Def.Attr {
		if attr.Name == name {
			return attr
		}
	}
	return nil
}

// IsList reports whether an argument holds any number of tensors.
func IsList(arg *tfpb.OpDef_ArgDef) bool { return arg.NumberAttr != "" || arg.TypeListAttr != "" }

// ArgLength returns how many tensors an argument holds, if the attributes say.
func ArgLength(arg *tfpb.OpDef_ArgDef, attrs Attrs) (n int, known bool) {
	switch {
	case arg.NumberAttr != "":
		return int(attrs[arg.NumberAttr].GetI()), attrs[arg.NumberAttr] != nil
	case arg.TypeListAttr != "":
		return len(attrs[arg.TypeListAttr].GetList().GetType()), attrs[arg.TypeListAttr] != nil
	}
	return 1, true
}

// Unregistered returns the error for an op that the library lacks.
func Unregistered(opType string) error {
	return errs.Statusf(errs.NotFound, "op %q is not registered: load its library with tf.WithOpLibraries "+
		"(for a Graph, tf.LoadOpLibrary) or, if it is one of TensorFlow's own, install a newer TensorFlow", opType)
}

// RegisteredOps returns the definition of every op that the library has.
func RegisteredOps() ([]*tfpb.OpDef, error) {
	list := new(tfpb.OpList)
	err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(cbridge.RegisteredOps(), list)
	return list.Op, err
}
