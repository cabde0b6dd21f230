package tf

import (
	"context"
	"io"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/profile"
)

// Profile says where a call spends its time. It marshals as JSON.
type Profile struct {
	Call  time.Duration  `json:"nanoseconds"` // the median of whole calls
	Ops   []ProfileEntry `json:"ops"`         // by op type, longest first
	Nodes []ProfileEntry `json:"nodes"`       // by node, longest first
}

// ProfileEntry is the time that one call spends in a node, or in all the nodes of an op type.
type ProfileEntry struct {
	Node string        `json:"node,omitempty"`
	Op   string        `json:"op"`
	Runs int           `json:"runs"`
	Time time.Duration `json:"nanoseconds"`
}

// Profile calls the signature for about two seconds at most, and times each op that
// TensorFlow runs, after its own rewrites. With no inputs, it makes some up.
//
// A signature that changes state, or can wait for another, is called just once. Its
// Call is then the sum of its ops' times.
func (s *Signature) Profile(ctx context.Context, in Tensors) (*Profile, error) {
	call, nodes, err := profile.Signature(ctx, s.prepared(), in)
	if err != nil {
		return nil, wrap(err, "profile", s.prepared().Key())
	}
	public := func(e profile.Entry) ProfileEntry { return ProfileEntry(e) }
	return &Profile{call, lists.Map(profile.ByOp(nodes), public), lists.Map(nodes, public)}, nil
}

func internalEntries(entries []ProfileEntry) []profile.Entry {
	return lists.Map(entries, func(e ProfileEntry) profile.Entry { return profile.Entry(e) })
}

// String returns a table of the longest op types and nodes.
func (p *Profile) String() string {
	return profile.Table(p.Call, internalEntries(p.Ops), internalEntries(p.Nodes))
}

// WritePprof writes a file for go tool pprof, whose flame graph nests the nodes by their scopes.
func (p *Profile) WritePprof(w io.Writer) error {
	return wrap(profile.WritePprof(w, internalEntries(p.Nodes)), "write profile")
}
