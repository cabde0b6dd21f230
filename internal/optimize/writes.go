package optimize

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// writes holds what some nodes could change.
type writes struct {
	args      []string        // of the function that they are in
	variables map[string]bool // by name
	untraced  bool            // something whose handle could be any
}

// writeFinder follows handles from the ops that change state back to their variables.
type writeFinder struct {
	functions map[string]*tfpb.FunctionDef
	known     map[string]*writes // by function
}

// among returns what the nodes could change. defs holds them, and their inputs.
func (f *writeFinder) among(nodes []*tfpb.NodeDef, defs map[string]*tfpb.NodeDef) *writes {
	w := &writes{variables: map[string]bool{}}
	for _, node := range nodes {
		for _, i := range f.changedInputs(node, w) {
			if i >= len(node.Input) {
				continue
			}
			switch name, source := sourceOf(node.Input[i], defs); {
			case source == nil:
				w.args = append(w.args, name)
			case graphdef.IsVariable(source.Op):
				w.variables[variables.DeclaredBy(source).Name] = true
			case len(source.Input) > 0 && !strings.HasPrefix(source.Op, "TensorArray"):
				w.untraced = true
			}
		}
	}
	return w
}

// sourceOf returns a nil node for a function's argument.
func sourceOf(input string, defs map[string]*tfpb.NodeDef) (string, *tfpb.NodeDef) {
	for range len(defs) + 1 {
		input, _, _ = strings.Cut(input, ":")
		if !slices.Contains([]string{"Identity", "Enter", "RefEnter", "Switch", "RefSwitch", "RefIdentity"}, defs[input].GetOp()) {
			break
		}
		input = defs[input].Input[0]
	}
	return input, defs[input]
}

// changedInputs also adds to w what the node's functions change by themselves.
func (f *writeFinder) changedInputs(node *tfpb.NodeDef, w *writes) (positions []int) {
	op, isOp := graphdef.LookupOp(node.Op)
	names := []string{node.Op}
	for attr, function := range graphdef.FunctionsIn(node.Attr) {
		if !strings.HasPrefix(attr, "_") {
			names = append(names, function.Name)
		}
	}
	data, _ := graphdef.SplitInputs(node.Input)
	for _, name := range names {
		if f.functions[name] == nil {
			continue
		}
		inner, args := f.inFunction(name), f.functions[name].Signature.InputArg
		for variable := range inner.variables {
			w.variables[variable] = true
		}
		passesArgs := !isOp || op.Kind == graphdef.Calls || strings.HasSuffix(node.Op, "While")
		w.untraced = w.untraced || inner.untraced || len(inner.args) > 0 && !passesArgs
		for i, arg := range args {
			if passesArgs && slices.Contains(inner.args, arg.Name) {
				positions = append(positions, max(len(data)-len(args)+i, 0))
			}
		}
	}
	if !isOp || !op.Traits.ChangesState {
		return positions
	}
	next := 0
	for _, arg := range op.Def.InputArg {
		length, _ := graphdef.ArgLength(arg, graphdef.AttrsOf(node))
		for range length {
			if arg.IsRef || tensor.DType(arg.Type) == tensor.Resource {
				positions = append(positions, next)
			}
			next++
		}
	}
	return positions
}

func (f *writeFinder) inFunction(name string) *writes {
	if f.known[name] == nil {
		f.known[name] = &writes{untraced: true} // for one that calls itself
		f.known[name] = f.among(f.functions[name].NodeDef, graphdef.ByName(f.functions[name].NodeDef))
	}
	return f.known[name]
}
