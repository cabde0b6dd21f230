package profile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Entry is the time that one call spends in a node, or in all the nodes of an op type.
type Entry struct {
	Node string        `json:"node,omitempty"`
	Op   string        `json:"op"`
	Runs int           `json:"runs"`
	Time time.Duration `json:"nanoseconds"`
}

// Call makes one call, and returns its time. With a trace, the ops are timed too.
func Call(ctx context.Context, p *engine.Prepared, in engine.Tensors, trace *[]byte) (time.Duration, error) {
	c := p.NewCall(ctx)
	defer c.End()
	c.Trace = trace
	start := time.Now()
	err := c.Do(c.SetInputs(in), func(_ string, err error) error { return err })
	took := time.Since(start)
	native.CloseAll(c.Out)
	return took, err
}

// Nodes makes some calls, and returns the least time that each node took in one,
// longest first. The least is the time that other work on the machine disturbs least.
func Nodes(ctx context.Context, p *engine.Prepared, in engine.Tensors, calls int) ([]Entry, error) {
	least := map[string]Entry{}
	for range calls {
		trace, metadata := new([]byte), new(tfpb.RunMetadata)
		if _, err := Call(ctx, p, in, trace); err != nil {
			return nil, err
		}
		if err := proto.Unmarshal(*trace, metadata); err != nil {
			return nil, err
		}
		for name, entry := range entriesOf(metadata.StepStats) {
			if known, ok := least[name]; !ok || entry.Time < known.Time {
				least[name] = entry
			}
		}
	}
	return longestFirst(least), nil
}

func entriesOf(stats *tfpb.StepStats) map[string]Entry {
	entries := map[string]Entry{}
	for _, device := range stats.GetDevStats() {
		for _, node := range device.NodeStats {
			// A label reads "[memory] name = Op(inputs)".
			_, label, _ := strings.Cut(node.TimelineLabel, " = ")
			op, _, _ := strings.Cut(label, "(")
			if isWork(node.NodeName, op) {
				known := entries[node.NodeName]
				entries[node.NodeName] = Entry{node.NodeName, op, known.Runs + 1, known.Time + time.Duration(node.OpEndRelNanos-node.OpStartRelNanos)}
			}
		}
	}
	return entries
}

// isWork leaves out the nodes that only wait for others, and those that stop a run.
func isWork(name, opType string) bool {
	op, known := graphdef.LookupOp(opType)
	waits := known && (op.Kind == graphdef.Calls || strings.HasSuffix(opType, "While") || strings.HasSuffix(opType, "Recv"))
	return known && !waits && name != "_SOURCE" && !graphdef.IsOwn(name)
}

// ByOp sums nodes by their op types, longest first.
func ByOp(nodes []Entry) []Entry {
	sums := map[string]Entry{}
	for _, n := range nodes {
		sums[n.Op] = Entry{Op: n.Op, Runs: sums[n.Op].Runs + n.Runs, Time: sums[n.Op].Time + n.Time}
	}
	return longestFirst(sums)
}

func longestFirst(entries map[string]Entry) []Entry {
	return slices.SortedFunc(maps.Values(entries), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), strings.Compare(a.Node+a.Op, b.Node+b.Op))
	})
}

// Total sums the entries' times.
func Total(entries []Entry) (total time.Duration) {
	for _, e := range entries {
		total += e.Time
	}
	return total
}
