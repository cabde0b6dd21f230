package tf

import (
	"context"

	"github.com/tensorbridge/tensorbridge/internal/graphctx"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
)

// Session runs a [Graph] by the names of its tensors. It is safe for concurrent use.
type Session session.Session

func (s *Session) session() *session.Session { return (*session.Session)(s) }

// NewSession starts a session with its own variables and tables.
func NewSession(g *Graph, opts ...Option) (*Session, error) {
	s, err := newSession(g.checked(), opts)
	return (*Session)(s), wrap(err, "new session")
}

func newSession(g *tfgraph.Checked, opts []Option) (*session.Session, error) {
	o, err := collectOptions(opts, forSession)
	if err != nil {
		return nil, err
	}
	if o.SharesCluster {
		return graphctx.NewSession(g, o.Config)
	}
	return session.Open(g, o.Config.Config)
}

// Run feeds and fetches tensors named as in "y" or "y:1", and runs the target
// operations for their effects. The results are keyed as they were asked for.
func (s *Session) Run(ctx context.Context, feeds Tensors, fetches []string, targets ...string) (Tensors, error) {
	return s.run(ctx, feeds, fetches, targets, Tensors{})
}

func (s *Session) run(ctx context.Context, feeds Tensors, fetches, targets []string, reuse Tensors) (Tensors, error) {
	prepared, err := s.session().PreparedFor(ctx, feeds, fetches, targets)
	if err != nil {
		return nil, wrap(err, "prepare run")
	}
	return (*Signature)(prepared).call(ctx, feeds, reuse)
}

// Prepare resolves a run once. The Signature's inputs and outputs have the names
// given here, in this order.
func (s *Session) Prepare(feeds, fetches, targets []string, opts ...CallOption) (*Signature, error) {
	prepared, err := s.session().Prepare(feeds, fetches, targets, *collectCallOptions(opts))
	return (*Signature)(prepared), wrap(err, "prepare run")
}

// Close frees the session. Runs in progress finish or fail with [ErrModelClosed], and
// Close waits for them. It can be repeated. Results stay valid. In a
// [GraphContext], it removes the graph.
func (s *Session) Close() error { return wrap(s.session().Close(), "close session") }
