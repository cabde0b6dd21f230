package ir

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Model is what the graphs of one model share.
type Model struct {
	Defs      map[string]*tfpb.NodeDef
	Functions map[string]*tfpb.FunctionDef // gains the bodies of rewritten loops
	Versions  *tfpb.VersionDef
	// Weight returns the value of the variable that a node declares, or nil if it is live.
	Weight func(node string) *tensor.Tensor
	// Evaluate runs a program that has no inputs. Large results stay in TensorFlow.
	Evaluate func(*Program) ([]*tensor.Tensor, error)
	// HasGPU keeps the functions that TensorFlow would swap for cuDNN's.
	HasGPU bool
	// Portable is set for a graph that will run with nothing to check its Assumptions.
	// It may still take a sequence to have a step, as recurrent layers themselves do.
	Portable bool

	lastID  int
	weights map[*tensor.Tensor]string
}

// Signature says what to import.
type Signature struct {
	Specs           []graphdef.Spec // of the inputs
	Inputs, Outputs []graphdef.Endpoint
	Needed          map[string]graphdef.Node
	// MayAssume says whether the graph may count on something about its inputs' shapes.
	MayAssume func(Assumption) bool
}

// Import returns the graph of a signature, or says why it cannot be rewritten.
func (m *Model) Import(s Signature) (*Graph, error) {
	g := &Graph{Model: m, sink: &Node{Op: opSink}}
	g.dims = &symbols{byKey: map[string]rune{}, ofInputs: map[rune]InputAxis{}, merged: map[rune]rune{}, windows: map[rune]window{}, mayAssume: s.MayAssume}
	top := &scope{g: g, nodes: m.Defs, bound: map[string]Value{}, done: map[string]*imported{}, needed: s.Needed}
	for i, spec := range s.Specs {
		if spec.AnyRank {
			spec.Shape = nil
		} else if spec.Shape == nil {
			spec.Shape = tensor.Shape{}
		}
		attrs := graphdef.Attrs{"dtype": graphdef.Type(spec.DType), "shape": graphdef.Shape(spec.Shape), "index": graphdef.Int(int64(i))}
		g.Inputs = append(g.Inputs, g.insert(&Node{Name: s.Inputs[i].Node, Op: OpInput, Attr: attrs}))
		top.bound[s.Inputs[i].String()] = g.Inputs[i].Out(0)
	}
	for _, at := range s.Outputs {
		v, err := top.value(at.String())
		if err != nil {
			return nil, err
		}
		if v.Node == nil {
			return nil, fmt.Errorf("the output %s is never computed", at)
		}
		g.sink.In = append(g.sink.In, v)
	}
	g.Infer()
	return g, nil
}

// scope is the graph itself, or one call of a function.
type scope struct {
	g      *Graph
	prefix string
	nodes  map[string]*tfpb.NodeDef
	bound  map[string]Value // the feeds, or the function's arguments
	done   map[string]*imported
	needed map[string]graphdef.Node // nil in a function
	depth  int                      // of calls
}

// imported is what became of one NodeDef. In a branch that is never taken, values holds none.
type imported struct {
	values []Value
	waits  []*Node // what a control edge from it waits for
	dead   bool
}

// value imports a data input. It returns none for one in a branch that is never taken.
func (s *scope) value(input string) (Value, error) {
	if s.needed != nil {
		input = graphdef.ParseEndpoint(input).String()
	}
	if v, ok := s.bound[input]; ok {
		return v, nil
	}
	name, output, _ := strings.Cut(input, ":")
	from, err := s.node(name)
	if err != nil || from.dead {
		return Value{}, err
	}
	index, err := s.g.outputIndex(s.nodes[name], output)
	if err != nil || index >= len(from.values) {
		return Value{}, fmt.Errorf("the tensor %q does not exist", input)
	}
	return from.values[index], nil
}

// outputIndex reads "1", or "name:1" as functions write it.
func (m *Model) outputIndex(def *tfpb.NodeDef, output string) (int, error) {
	name, position, named := strings.Cut(output, ":")
	if !named {
		return strconv.Atoi(output)
	}
	index, err := strconv.Atoi(position)
	signature := m.Functions[def.Op].GetSignature()
	if op, ok := graphdef.LookupOp(def.Op); ok {
		signature = op.Def
	}
	for _, arg := range signature.GetOutputArg() {
		if arg.Name == name {
			return index, err
		}
		length, _ := graphdef.ArgLength(arg, graphdef.AttrsOf(def))
		index += length
	}
	return 0, errors.New("no such output")
}

func (s *scope) node(name string) (*imported, error) {
	if result, seen := s.done[name]; seen && result == nil {
		return nil, errors.New("it has a loop of a form that is not understood")
	} else if seen {
		return result, nil
	}
	def := s.nodes[name]
	if _, isFed := s.bound[name+":0"]; isFed && def.Op == "Placeholder" || def == nil { // a control edge from an input
		return new(imported), nil
	}
	s.done[name] = nil
	if def.Op == "Exit" {
		err := s.importLoop(def)
		return s.done[name], err
	}
	result, err := s.importNode(def)
	s.done[name] = result
	return result, err
}

func (s *scope) importNode(def *tfpb.NodeDef) (*imported, error) {
	n := &Node{Name: s.prefix + def.Name, Op: def.Op, Attr: graphdef.AttrsOf(def), hints: def.Attr["_output_shapes"].GetList().GetShape()}
	maps.DeleteFunc(n.Attr, func(name string, _ *tfpb.AttrValue) bool {
		return strings.HasPrefix(name, "_") && name != "_lower_using_switch_merge"
	})
	dead := false
	for _, input := range def.Input {
		if control, ok := strings.CutPrefix(input, "^"); ok {
			from, err := s.node(control)
			if err != nil {
				return nil, err
			}
			n.After, dead = append(n.After, from.waits...), dead || from.dead
			continue
		}
		v, err := s.value(input)
		if err != nil {
			return nil, err
		}
		if v.Node != nil {
			n.In = append(n.In, v)
		} else if def.Op != "Merge" {
			dead = true
		}
	}
	if dead || def.Op == "Merge" && len(n.In) == 0 {
		return &imported{dead: true}, nil
	}
	slices.SortFunc(n.After, func(a, b *Node) int { return a.ID - b.ID })
	n.After = slices.Compact(n.After)
	return s.convert(def, n)
}
