package graphdef

import (
	"iter"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// AllNodes yields a graph's nodes, then those of its functions. The key is the
// function's name and a slash, or empty for the graph itself.
func AllNodes(def *tfpb.GraphDef) iter.Seq2[string, *tfpb.NodeDef] {
	return func(yield func(string, *tfpb.NodeDef) bool) {
		for _, node := range def.GetNode() {
			if !yield("", node) {
				return
			}
		}
		for _, f := range def.GetLibrary().GetFunction() {
			scope := f.GetSignature().GetName() + "/"
			for _, node := range f.NodeDef {
				if !yield(scope, node) {
					return
				}
			}
		}
	}
}

// FunctionsIn yields each function that the attributes mention, alone, in a list
// or in another function's attributes. The key is the outermost attribute's name.
func FunctionsIn(attrs Attrs) iter.Seq2[string, *tfpb.NameAttrList] {
	return func(yield func(string, *tfpb.NameAttrList) bool) {
		for name, attr := range attrs {
			if !yieldFunctions(name, attr, yield) {
				return
			}
		}
	}
}

func yieldFunctions(name string, attr *tfpb.AttrValue, yield func(string, *tfpb.NameAttrList) bool) bool {
	functions := attr.GetList().GetFunc()
	if f := attr.GetFunc(); f != nil {
		functions = []*tfpb.NameAttrList{f}
	}
	return !slices.ContainsFunc(functions, func(f *tfpb.NameAttrList) (stop bool) {
		if !yield(name, f) {
			return true
		}
		for _, nested := range f.Attr {
			if !yieldFunctions(name, nested, yield) {
				return true
			}
		}
		return false
	})
}

// Callee returns the function that a node always calls, or else the node's op.
func Callee(node *tfpb.NodeDef) string {
	if node.Op == "PartitionedCall" || node.Op == "StatefulPartitionedCall" {
		return node.Attr["f"].GetFunc().GetName()
	}
	return node.Op
}

// Functions returns a graph's functions by name.
func Functions(def *tfpb.GraphDef) map[string]*tfpb.FunctionDef {
	byName := map[string]*tfpb.FunctionDef{}
	for _, f := range def.GetLibrary().GetFunction() {
		byName[f.GetSignature().GetName()] = f
	}
	return byName
}

// Sorted returns nodes that have no cycle, each after those of its inputs that are among them.
func Sorted(nodes []*tfpb.NodeDef) (sorted []*tfpb.NodeDef) {
	waiting := ByName(nodes)
	var visit func(input string)
	visit = func(input string) {
		name := ParseEndpoint(strings.TrimPrefix(input, "^")).Node
		if node := waiting[name]; node != nil {
			delete(waiting, name)
			for _, input := range node.Input {
				visit(input)
			}
			sorted = append(sorted, node)
		}
	}
	for _, node := range nodes {
		visit(node.Name)
	}
	return sorted
}

// ByName indexes the nodes of a graph or of a function.
func ByName(nodes []*tfpb.NodeDef) map[string]*tfpb.NodeDef {
	defs := make(map[string]*tfpb.NodeDef, len(nodes))
	for _, node := range nodes {
		defs[node.Name] = node
	}
	return defs
}
