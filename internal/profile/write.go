package profile

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"
)

// tableRows is how many entries a table shows.
const tableRows = 15

// Table returns the longest op types, then the longest nodes.
func Table(call time.Duration, ops, nodes []Entry) string {
	var b strings.Builder
	total := max(Total(nodes), 1)
	fmt.Fprintf(&b, "A call takes %v. Its ops, timed one by one, take %v.\n", Round(call), Round(total))
	for i, entries := range [][]Entry{ops, nodes} {
		fmt.Fprintf(&b, "\n%10s %6s %6s  %s\n", "Time", "Share", "Runs", []string{"Op", "Node"}[i])
		for _, e := range entries[:min(len(entries), tableRows)] {
			name := e.Op
			if e.Node != "" {
				name = fmt.Sprintf("%s (%s)", strings.Trim(strconv.Quote(e.Node), `"`), e.Op)
			}
			fmt.Fprintf(&b, "%10v %5.1f%% %6d  %s\n", Round(e.Time), 100*float64(e.Time)/float64(total), e.Runs, name)
		}
		if rest := entries[min(len(entries), tableRows):]; len(rest) > 0 {
			fmt.Fprintf(&b, "%10v %5.1f%% %6s  %d more\n", Round(Total(rest)), 100*float64(Total(rest))/float64(total), "", len(rest))
		}
	}
	return b.String()
}

// Round keeps three digits of a time.
func Round(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}

// WritePprof writes the nodes for go tool pprof. A node's stack is its scopes, then its op type.
func WritePprof(w io.Writer, nodes []Entry) error {
	p := &pprof.Profile{SampleType: []*pprof.ValueType{{Type: "runs", Unit: "count"}, {Type: "time", Unit: "nanoseconds"}}}
	locations := map[string]*pprof.Location{}
	for _, n := range nodes {
		sample := &pprof.Sample{Value: []int64{int64(n.Runs), int64(n.Time)}}
		scopes := strings.Split(n.Node, "/")
		scopes[len(scopes)-1] = n.Op
		for _, name := range slices.Backward(scopes) {
			if locations[name] == nil {
				f := &pprof.Function{ID: uint64(len(locations) + 1), Name: name}
				locations[name] = &pprof.Location{ID: f.ID, Line: []pprof.Line{{Function: f}}}
				p.Function, p.Location = append(p.Function, f), append(p.Location, locations[name])
			}
			sample.Location = append(sample.Location, locations[name])
		}
		p.Sample = append(p.Sample, sample)
	}
	return p.Write(w)
}
