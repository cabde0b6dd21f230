package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// negating returns an engine in which "y" is -"x".
func negating(t *testing.T) *Engine {
	t.Helper()
	e, err := New(nil, Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	require.NoError(t, e.Graph().Add(
		&tfpb.NodeDef{Name: "x", Op: "Placeholder", Attr: graphdef.Attrs{"dtype": graphdef.Type(tensor.Int32)}},
		&tfpb.NodeDef{Name: "y", Op: "Neg", Input: []string{"x"}},
	))
	return e
}

func negation(input, output string) Request {
	port := func(name, node string) Ports {
		return Ports{{Spec: graphdef.Spec{Name: name, DType: tensor.Int32, AnyRank: true}, At: graphdef.Endpoint{Node: node}}}
	}
	return Request{Inputs: port(input, "x"), Outputs: port(output, "y")}
}

func TestCallsThatDifferOnlyInNamesAndOptionsShareARoute(t *testing.T) {
	e := negating(t)
	first, err := e.Prepare(negation("a", "b"), Options{})
	require.NoError(t, err)
	second, err := e.Prepare(negation("c", "d"), Options{Flags: Flags{KeepAll: true}})
	require.NoError(t, err)
	assert.Same(t, first.route, second.route)
}

type movingMember struct{ engine *Engine }

func (m *movingMember) Enter(context.Context) (*Engine, error) { return m.engine, nil }
func (m *movingMember) Leave()                                 {}
func (m *movingMember) Removed() context.Context               { return context.Background() }

func TestCallFollowsItsMemberToAnotherEngine(t *testing.T) {
	first := negating(t)
	member := &movingMember{first}
	p, err := first.Prepare(negation("x", "y"), Options{})
	require.NoError(t, err)
	p.Follow(member)
	member.engine = negating(t)
	require.NoError(t, first.Close())
	out, err := p.Run(t.Context(), tensor.Scalar[int32](3))
	require.NoError(t, err)
	assert.True(t, tensor.Equal(tensor.Scalar[int32](-3), out[0]))
}

func TestRunningOutOfMemoryIsNotBlamedOnTheInput(t *testing.T) {
	var blamed *errs.Input
	assert.NotErrorAs(t, feedError("x", cbridge.ErrNoMemory), &blamed)
	assert.True(t, errs.HasCode(feedError("x", cbridge.ErrNoMemory), errs.ResourceExhausted))
	assert.ErrorAs(t, feedError("x", errors.New("malformed")), &blamed)
}
