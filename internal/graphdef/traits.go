package graphdef

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Traits says what running some nodes could do.
type Traits struct {
	KeepsFeeds   bool // it could store an input, as an assignment does
	WritesFeeds  bool // it changes a tensor that others share
	ShowsState   bool // an output could be memory that a later run changes
	SumsVariants bool // it has an AddN or a ZerosLike of variants
	Loops        bool
	Unstoppable  bool     // some loop is compiled by XLA
	Blockers     []string // the nodes that could wait for another call, sorted
	LoopThreads  int      // how many threads its loops could each keep for good
	Calls        int      // function calls, which nest on the stack when run inline
	Unregistered string   // an op that the library lacks
}

// many is where the counts in Traits stop. It is more than any pool has threads.
const many = 1 << 20

// Waits reports whether a run could go on for any length of time.
func (t *Traits) Waits() bool { return t.Loops || len(t.Blockers) > 0 }

// LoopsAndBlocks reports whether a run could do both.
func (t *Traits) LoopsAndBlocks() bool { return t.Loops && len(t.Blockers) > 0 }

func (t *Traits) merge(other Traits) {
	t.KeepsFeeds = t.KeepsFeeds || other.KeepsFeeds
	t.WritesFeeds = t.WritesFeeds || other.WritesFeeds
	t.ShowsState = t.ShowsState || other.ShowsState
	t.SumsVariants = t.SumsVariants || other.SumsVariants
	t.Loops = t.Loops || other.Loops
	t.Unstoppable = t.Unstoppable || other.Unstoppable
	t.LoopThreads = min(t.LoopThreads+other.LoopThreads, many)
	t.Calls = min(t.Calls+other.Calls, many)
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
	if t.LoopThreads++; t.LoopThreads > 1 || !strings.HasSuffix(opType, "While") {
		t.LoopThreads = many
	}
}

// adjustForXLA takes the attributes of a node or a function. XLA's cache holds on
// to the inputs that it compiled in as constants, and its loops become one op.
func (t *Traits) adjustForXLA(attrs Attrs) {
	if attrs["_XlaMustCompile"].GetB() || attrs["_XlaCompile"].GetB() {
		t.KeepsFeeds, t.Unstoppable = true, t.Loops
	}
}

func sumsVariants(node *tfpb.NodeDef) bool {
	if node.Op != "AddN" && node.Op != "ZerosLike" && node.Op != "AccumulateNV2" {
		return false
	}
	return tensor.DType(node.Attr["T"].GetType()) == tensor.Variant || node.Attr["T"].GetPlaceholder() != ""
}
