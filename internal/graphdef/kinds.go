package graphdef

import (
	"regexp"
	"strings"
)

// Kind says what an op can do besides compute. testdata/op_kinds.txt lists every
// stateful op by kind, and a test fails when the library has one that it lacks.
type Kind int

// The kinds. Those after Loops could store an input, and those from Waits on can block.
const (
	Computes Kind = iota // and at most reads state
	Calls                // runs the functions in its attributes, once
	Loops
	Stores  // changes state, and finishes by itself
	Waits   // for room in a queue, a lock, a peer or a stream of any length
	Takes   // waits for an element, and removes it
	Batches // waits to join the work of other runs
)

// anyOf matches a whole name against patterns that are separated by spaces.
func anyOf(patterns string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(strings.Fields(patterns), "|") + `)$`)
}

var kindPatterns = map[Kind]*regexp.Regexp{
	Computes: anyOf(`VarHandleOp ReadVariableOp VarIsInitializedOp VariableShape ResourceGather(Nd)? DisableCopyOnRead
		Variable(V2)? IsVariableInitialized HashTable(V2)? MutableHashTable(OfTensors)?V2
		LookupTable(Find|Size)(V2)? LookupTableExportV2
		Random(Uniform(Int)?|StandardNormal|Shuffle) TruncatedNormal Multinomial
		Assert CheckNumerics(V2)? Print(V2)? Timestamp`),
	Calls: anyOf(`(Stateful)?PartitionedCall (Stateless|Xla|_)?If (Stateless)?Case`),
	Loops: anyOf(`(Stateless|Xla|Risc|_)?While For LoopCond (Ref)?NextIteration`),
	Waits: anyOf(`Queue(Enqueue|Close).* Barrier(InsertMany|Close) (OrderedMap|Map)?Stage (Stage|OrderedMap|Map)Peek MutexLock
		ReduceDataset (Experimental)?DatasetTo(SingleElement|TFRecord) SaveDataset(V2)? InitializeTableFromDataset DistributedSave
		Collective.* _?Nccl.* AllToAll CrossReplicaSum _?(Host|Xla)?Recv.* _?XlaHostCompute.* (In|Out)feed.* _WaitForDistributedTPU
		Rpc(Call|CheckStatus|GetValue) Sleep(Identity)?Op`),
	Takes: anyOf(`QueueDequeue.* BarrierTakeMany (OrderedMap|Map)?Unstage(NoKey)? (MultiDevice)?IteratorGetNext.* ReaderRead(UpTo)?(V2)?
		RecordInput .*AccumulatorTakeGradient`),
	// The registry calls these stateless, though they hold the other callers' rows.
	Batches: anyOf(`Batch BatchFunction Unbatch UnbatchGrad`),
}

func kindOf(opType string, touchesState bool) Kind {
	for kind, pattern := range kindPatterns {
		if pattern.MatchString(opType) {
			return kind
		}
	}
	if touchesState {
		return Stores
	}
	return Computes
}

var (
	// writerOps change an input in place, without asking whether it is shared. A
	// dense table does so later, to the tensors that it imported.
	writerOps = anyOf(`Inplace(Update|Add|Sub) LookupTableImport(V2)?`)
	// tracelessOps count as Stores, but only read state or keep it within one run. The
	// last line has those of tensorflow-text and of TensorFlow Decision Forests.
	tracelessOps = anyOf(`Xla(CallModule|Launch|Dequantize) TensorArray.* Stack(Push|Pop|Close)?(V2)? Ref(Enter|Exit|Identity|Merge|Select|Switch)
		Empty DeepCopy GuaranteeConst DeviceIndex StatelessRandomGetAlg CudnnRNN(V2|V3)? _ParallelConcatStart _ReadVariablesOp _VarHandlesOp
		Mutable(Dense)?HashTable.* LookupTableExport BoostedTrees(EnsembleResourceHandleOp|Predict|ExampleDebugOutputs)
		BoostedTreesQuantileStreamResource(HandleOp|GetBucketBoundaries)
		Sentencepiece.* WordpieceTokenizeWithOffsets SimpleML(Inference.*|CreateModelResource)`)
	// queueOps make a queue, or something that waits as one does.
	queueOps = anyOf(`((Padding)?FIFO|RandomShuffle|Priority)Queue(V2)? Barrier .*ConditionalAccumulator`)
	// threadHoldingOps wait on a thread of the pool. Other blocking ops let go of it.
	threadHoldingOps = anyOf(`(OrderedMap|Map)?(Stage|Unstage(NoKey)?) (Stage|OrderedMap|Map)Peek IteratorGetNextSync
		RecordInput Sleep(Identity)?Op`)
	// compiledOps run as one op, whatever is inside them.
	compiledOps = anyOf(`XlaCallModule XlaLaunch(V2)? XlaWhile XlaIf`)
	resetOps    = anyOf(`MakeIterator DeserializeIterator MultiDeviceIteratorInit`)
)
