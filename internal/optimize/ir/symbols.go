package ir

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// InputAxis names a free dimension of an input.
type InputAxis struct{ Input, Axis int }

// Assumption says that two dimensions of the inputs, which may be the same one, are
// equal and no less than Least. Calls that break one run the graph as saved.
type Assumption struct {
	A, B  InputAxis
	Least int64
}

// Holds reports whether inputs that fit the signature meet the Assumption.
func (a Assumption) Holds(inputs []*tensor.Tensor) bool {
	first, second := native.Layout(inputs[a.A.Input]).Shape[a.A.Axis], native.Layout(inputs[a.B.Input]).Shape[a.B.Axis]
	return first == second && first >= a.Least
}

// symbols gives out the symbols of a graph's Dims.
type symbols struct {
	byKey       map[string]rune
	ofInputs    map[rune]InputAxis
	merged      map[rune]rune // an input's symbol that is assumed equal to an earlier one
	windows     map[rune]window
	assumptions []Assumption
	mayAssume   func(Assumption) bool
}

func (s *symbols) clone() *symbols {
	return &symbols{maps.Clone(s.byKey), maps.Clone(s.ofInputs), maps.Clone(s.merged), maps.Clone(s.windows), slices.Clone(s.assumptions), s.mayAssume}
}

// named returns the same Dim whenever it is given the same description.
func (s *symbols) named(description ...any) Dim {
	const firstSymbol = 0x10000 // past the runes that a string cannot hold
	key := fmt.Sprintln(description...)
	if s.byKey[key] == 0 {
		s.byKey[key] = firstSymbol + rune(len(s.byKey))
	}
	symbol := s.byKey[key]
	for s.merged[symbol] != 0 {
		symbol = s.merged[symbol]
	}
	return Dim{1, string(symbol)}
}

// window is the size ceil((of + growth) / stride), as padding and convolutions make it.
type window struct {
	of             Dim
	growth, stride int64
}

func (s *symbols) windowed(w window) Dim {
	d := s.named("window", w)
	s.windows[[]rune(d.symbols)[0]] = w
	return d
}

func (s *symbols) inputAxis(d Dim) (InputAxis, bool) {
	symbols := []rune(d.symbols)
	if d.factor != 1 || len(symbols) != 1 {
		return InputAxis{}, false
	}
	at, ok := s.ofInputs[symbols[0]]
	return at, ok
}

// assume keeps one Assumption for each pair of dimensions, since every call tests them.
func (s *symbols) assume(a Assumption) bool {
	i := slices.IndexFunc(s.assumptions, func(known Assumption) bool { return known.A == a.A && known.B == a.B })
	switch {
	case i >= 0 && s.assumptions[i].Least >= a.Least:
	case !s.mayAssume(a):
		return false
	case i >= 0:
		s.assumptions[i] = a
	default:
		s.assumptions = append(s.assumptions, a)
	}
	return true
}

func (s *symbols) assumeAtLeast(d Dim, least int64) bool {
	if least <= 0 || d.factor <= 0 || d.symbols == "" {
		return d.factor >= least
	}
	least = (least + d.factor - 1) / d.factor
	for _, symbol := range d.symbols {
		at, ofInput := s.ofInputs[symbol]
		w, isWindow := s.windows[symbol]
		if holds := ofInput && s.assume(Assumption{at, at, least}) || isWindow && s.assumeAtLeast(w.of, (least-1)*w.stride+1-w.growth); !holds {
			return false
		}
	}
	return true
}

// merge assumes that two dimensions of the inputs are equal, if it may.
func (s *symbols) merge(a, b Dim) bool {
	first, ok1 := s.inputAxis(a)
	second, ok2 := s.inputAxis(b)
	if !ok1 || !ok2 || !s.assume(Assumption{A: first, B: second}) {
		return false
	}
	s.merged[[]rune(max(a.symbols, b.symbols))[0]] = []rune(min(a.symbols, b.symbols))[0]
	return true
}

// AssumePositive reports whether some sizes are, or can be assumed to be, above 0.
func (g *Graph) AssumePositive(dims ...Dim) bool {
	return !slices.ContainsFunc(dims, func(d Dim) bool { return !g.dims.assumeAtLeast(d, 1) })
}

// Assumptions returns what the graph takes for granted of its inputs' shapes.
func (g *Graph) Assumptions() []Assumption { return g.dims.assumptions }

// PoolsNeed returns what the inputs must meet for each max pool to have a result.
// ok is false if there is one whose size does not follow from theirs.
func (g *Graph) PoolsNeed() (_ []Assumption, ok bool) {
	s := g.dims.clone()
	s.assumptions, s.mayAssume = nil, func(Assumption) bool { return true }
	for _, n := range g.Nodes() {
		if !strings.HasPrefix(n.realOp(), "MaxPool") || n.Text("padding") == "SAME" {
			continue
		}
		if v := n.Out(0); v.Rank() < 1 || slices.ContainsFunc(v.Dims()[1:], func(d Dim) bool { return !s.assumeAtLeast(d, 1) }) {
			return nil, false
		}
	}
	return s.assumptions, true
}
