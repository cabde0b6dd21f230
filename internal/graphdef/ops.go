package graphdef

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var (
	// readerOps are stateful or take a resource, but never store an input.
	readerOps = strings.Fields(`
		VarHandleOp ReadVariableOp VarIsInitializedOp VariableShape ResourceGather ResourceGatherNd DisableCopyOnRead
		Variable VariableV2 IsVariableInitialized
		HashTable HashTableV2 MutableHashTableV2 MutableHashTableOfTensorsV2
		LookupTableFind LookupTableFindV2 LookupTableSize LookupTableSizeV2 LookupTableExportV2
		RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal RandomShuffle Multinomial
		Assert CheckNumerics CheckNumericsV2 Print PrintV2 Timestamp`)
	// writerOps change an input in place, without asking whether it is shared. A
	// dense table does so later, to the tensors that it imported.
	writerOps = strings.Fields(`InplaceUpdate InplaceAdd InplaceSub LookupTableImport LookupTableImportV2`)
	// callOps do nothing but run the functions in their attributes.
	callOps = strings.Fields(`PartitionedCall StatefulPartitionedCall If StatelessIf Case StatelessCase While StatelessWhile For`)
	loopOps = strings.Fields(`While StatelessWhile For XlaWhile LoopCond NextIteration RefNextIteration`)
	// blockingOps can wait for a queue, a lock, a peer or a stream of any length.
	blockingOps = regexp.MustCompile(`^(Queue(Enqueue|Dequeue|Close)|Barrier(TakeMany|InsertMany|Close)|(Ordered)?(Map)?(Stage|Unstage|Peek)|MutexLock|` +
		`(MultiDevice)?IteratorGetNext|ReduceDataset|DatasetTo(SingleElement|TFRecord)|SaveDataset|ReaderRead|RecordInput|` +
		`.*AccumulatorTakeGradient|Collective|_?(Host)?Recv$|Batch$|BatchFunction|Unbatch$|RpcC(all|heckStatus)|RpcGetValue)`)
	// queueOps make a queue, or something that waits as one does.
	queueOps = regexp.MustCompile(`^((Padding)?FIFO|RandomShuffle|Priority)Queue(V2)?$|^Barrier$|ConditionalAccumulator$`)
)

// Op describes an op in the library's registry.
type Op struct {
	Def    *tfpb.OpDef
	Traits Traits // of the op alone, without the functions that a node gives it
	Blocks bool
	IsCall bool // it only runs the functions in its attributes
	// MakesQueue is set for a queue, or a resource that waits as one does.
	MakesQueue bool
	// bindsVariant is set if its variant output could point into the session.
	bindsVariant bool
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
	op := &Op{Def: def, IsCall: slices.Contains(callOps, name), Blocks: blockingOps.MatchString(name), MakesQueue: queueOps.MatchString(name)}
	touchesState := def.IsStateful || op.TakesResource() || slices.ContainsFunc(def.InputArg, (*tfpb.OpDef_ArgDef).GetIsRef)
	op.Traits = Traits{
		// Unbatch holds the other callers' rows, though the registry calls it stateless.
		KeepsFeeds:  touchesState && !op.IsCall && !slices.Contains(readerOps, name) || name == "Unbatch" || name == "UnbatchGrad",
		WritesFeeds: slices.Contains(writerOps, name),
		ShowsState:  strings.HasPrefix(name, "LookupTableExport") || slices.ContainsFunc(def.OutputArg, (*tfpb.OpDef_ArgDef).GetIsRef),
		Loops:       slices.Contains(loopOps, name),
	}
	op.bindsVariant = (touchesState || strings.Contains(name, "Dataset")) && hasArgOf(def.OutputArg, tensor.Variant)
	return op
}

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
