package graphdef

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Traits says what running some nodes could do.
type Traits struct {
	KeepsFeeds        bool // it could store an input, as an assignment does
	ChangesState      bool // it could change more than the seed of its random numbers
	WritesFeeds       bool // it changes a tensor that others share
	OutputsAliasState bool // an output could be memory that a later run changes
	SumsVariants      bool // it has an AddN or a ZerosLike of variants
	Loops             bool
	Unstoppable       bool     // some loop is compiled by XLA
	Blockers          []string // the nodes that could wait for another call, sorted
	// Takes lists what it takes from queues, staging areas and iterators.
	Takes []Take
	// WaitsOtherwise is set if it has a blocking op that is not a take.
	WaitsOtherwise bool
	// SharesWork is set if stopping a run could fail others, as in a BatchFunction.
	SharesWork     bool
	BatchSize      int // the most calls that one of its batches could join
	ResetsIterator bool
	HeldThreads    int    // how many threads of a pool it could keep for good
	Calls          int    // function calls, which nest on the stack when run inline
	Unregistered   string // an op that the library lacks
}

// maxCount is where the counts in Traits stop. It is more than any pool has threads.
const maxCount = 1 << 20

// Waits reports whether a run could go on for any length of time.
func (t *Traits) Waits() bool { return t.Loops || len(t.Blockers) > 0 }

// HasEffects reports whether a run could do more than compute its outputs.
func (t *Traits) HasEffects() bool { return t.KeepsFeeds || len(t.Blockers) > 0 }

func (t *Traits) merge(other Traits) {
	t.KeepsFeeds = t.KeepsFeeds || other.KeepsFeeds
	t.ChangesState = t.ChangesState || other.ChangesState
	t.WritesFeeds = t.WritesFeeds || other.WritesFeeds
	t.OutputsAliasState = t.OutputsAliasState || other.OutputsAliasState
	t.SumsVariants = t.SumsVariants || other.SumsVariants
	t.Loops = t.Loops || other.Loops
	t.Unstoppable = t.Unstoppable || other.Unstoppable
	t.WaitsOtherwise = t.WaitsOtherwise || other.WaitsOtherwise
	t.SharesWork = t.SharesWork || other.SharesWork
	t.ResetsIterator = t.ResetsIterator || other.ResetsIterator
	t.BatchSize = max(t.BatchSize, other.BatchSize)
	t.Takes = joinTakes(t.Takes, other.Takes)
	t.HeldThreads = min(t.HeldThreads+other.HeldThreads, maxCount)
	t.Calls = min(t.Calls+other.Calls, maxCount)
	if len(other.Blockers) > 0 {
		t.Blockers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Blockers, other.Blockers))))
	}
	if other.Unregistered != "" {
		t.Unregistered = other.Unregistered
	}
}

// addLoop counts a loop around what t holds. Its iterations run side by side,
// each with any loop inside it, and TensorFlow 1's loop ops do not show what is inside.
func (t *Traits) addLoop(opType string) {
	if t.HeldThreads++; t.HeldThreads > 1 || !strings.HasSuffix(opType, "While") {
		t.HeldThreads = maxCount
	}
}

// adjustForXLA takes the attributes of a node or a function. XLA's cache holds on
// to the inputs that it compiled in as constants, and its loops become one op.
func (t *Traits) adjustForXLA(opType string, attrs Attrs) {
	// A module is StableHLO, whose text and bytecode both spell out the ops that they use.
	if opType == "XlaCallModule" && bytes.Contains(attrs["module"].GetS(), []byte("while")) {
		t.Loops, t.HeldThreads = true, 1
	}
	if IsCompiled(opType, attrs) {
		t.KeepsFeeds, t.Unstoppable = true, t.Loops
	}
}

// IsCompiled reports whether XLA compiles a node, or a function if opType is empty.
func IsCompiled(opType string, attrs Attrs) bool {
	return attrs["_XlaMustCompile"].GetB() || attrs["_XlaCompile"].GetB() || strings.HasPrefix(opType, "Xla") && compiledOps.MatchString(opType)
}

func sumsVariants(node *tfpb.NodeDef) bool {
	if node.Op != "AddN" && node.Op != "ZerosLike" && node.Op != "AccumulateNV2" {
		return false
	}
	return tensor.DType(node.Attr["T"].GetType()) == tensor.Variant || node.Attr["T"].GetPlaceholder() != ""
}
