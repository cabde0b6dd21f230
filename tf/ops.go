package tf

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// traits is what running some ops could do.
type traits struct {
	keepsFeeds   bool
	writesFeeds  bool // it changes a tensor that others share
	showsState   bool // an output could be memory that a later run changes
	sumsVariants bool // it has an AddN or a ZerosLike of variants
	loops        bool
	unstoppable  bool     // some loop is compiled by XLA
	blockers     []string // the ops that could wait for another call
	spinners     int      // how many threads its loops could each keep for good
	calls        int      // function calls, which nest on the stack when run inline
	unregistered string   // an op that the library lacks
}

// manySpinners is more than any pool has threads.
const manySpinners = 1 << 20

// waits reports whether a run could go on for any length of time.
func (t *traits) waits() bool { return t.loops || len(t.blockers) > 0 }

func (t *traits) loopsAndBlocks() bool { return t.loops && len(t.blockers) > 0 }

func (t *traits) merge(other traits) {
	t.keepsFeeds = t.keepsFeeds || other.keepsFeeds
	t.writesFeeds = t.writesFeeds || other.writesFeeds
	t.showsState = t.showsState || other.showsState
	t.sumsVariants = t.sumsVariants || other.sumsVariants
	t.loops = t.loops || other.loops
	t.unstoppable = t.unstoppable || other.unstoppable
	t.spinners = min(t.spinners+other.spinners, manySpinners)
	t.calls = min(t.calls+other.calls, maxInlineCalls+1)
	if len(other.blockers) > 0 {
		t.blockers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.blockers, other.blockers))))
	}
	if other.unregistered != "" {
		t.unregistered = other.unregistered
	}
}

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
)

type opInfo struct {
	def                                   *tfpb.OpDef
	keepsFeeds, loops, blocks, call       bool
	writesFeeds, showsState, boundVariant bool
	unsound, queue                        bool
}

var opInfos sync.Map // op type to *opInfo

// lookupOp describes an op in the library's registry. Misses are not
// remembered, because an op library may be loaded later.
func lookupOp(opType string) (*opInfo, bool) {
	if info, ok := opInfos.Load(opType); ok {
		return info.(*opInfo), true
	}
	scratch := cbridge.NewGraph()
	defer scratch.Delete()
	def := new(tfpb.OpDef)
	if data, err := scratch.OpDef(opType); err != nil || proto.Unmarshal(data, def) != nil || def.Name != opType {
		return nil, false
	}
	info := &opInfo{
		def:     def,
		call:    slices.Contains(callOps, opType),
		loops:   slices.Contains(loopOps, opType),
		blocks:  blockingOps.MatchString(opType),
		unsound: unsoundOps.MatchString(opType),
		queue:   queueOps.MatchString(opType),
	}
	touchesState := def.IsStateful || slices.ContainsFunc(def.InputArg, func(arg *tfpb.OpDef_ArgDef) bool {
		return arg.IsRef || tensor.DType(arg.Type) == tensor.Resource
	})
	info.keepsFeeds = touchesState && !info.call && !slices.Contains(readerOps, opType)
	// Unbatch holds the other callers' rows, though the registry calls it stateless.
	info.keepsFeeds = info.keepsFeeds || opType == "Unbatch" || opType == "UnbatchGrad"
	info.writesFeeds = slices.Contains(writerOps, opType)
	info.showsState = strings.HasPrefix(opType, "LookupTableExport") || slices.ContainsFunc(def.OutputArg, (*tfpb.OpDef_ArgDef).GetIsRef)
	info.boundVariant = (touchesState || strings.Contains(opType, "Dataset")) &&
		slices.ContainsFunc(def.OutputArg, func(arg *tfpb.OpDef_ArgDef) bool { return tensor.DType(arg.Type) == tensor.Variant })
	opInfos.Store(opType, info)
	return info, true
}
