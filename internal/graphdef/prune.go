package graphdef

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// KeepNodes removes a graph's other nodes, and the functions that only those use.
// The inputs of a kept node must be kept too.
func KeepNodes(def *tfpb.GraphDef, keep func(name string) bool) {
	def.Node = slices.DeleteFunc(def.Node, func(node *tfpb.NodeDef) bool { return !keep(node.Name) })
	for _, node := range def.Node {
		if groups := node.Attr["_class"].GetList(); groups != nil {
			groups.S = slices.DeleteFunc(groups.S, func(group []byte) bool { return !keep(strings.TrimPrefix(string(group), "loc:@")) })
		}
	}
	library, used := def.GetLibrary(), usedFunctions(def)
	if library == nil {
		return
	}
	library.Function = slices.DeleteFunc(library.Function, func(f *tfpb.FunctionDef) bool { return !used[f.GetSignature().GetName()] })
	library.Gradient = slices.DeleteFunc(library.Gradient, func(g *tfpb.FunctionDefLibrary_GradientDef) bool { return !used[g.FunctionName] })
	library.RegisteredGradients = slices.DeleteFunc(library.RegisteredGradients, func(g *tfpb.FunctionDefLibrary_RegisteredGradient) bool {
		return !used[g.GradientFunc]
	})
}

func usedFunctions(def *tfpb.GraphDef) map[string]bool {
	// TensorFlow may swap a function for another that implements the same thing, or take its gradient.
	related, byAPI := map[string][]string{}, map[string][]string{}
	for _, g := range def.GetLibrary().GetGradient() {
		related[g.FunctionName] = append(related[g.FunctionName], g.GradientFunc)
	}
	bodies := Functions(def)
	for name, f := range bodies {
		if api := string(f.Attr["api_implements"].GetS()); api != "" {
			byAPI[api] = append(byAPI[api], name)
		}
	}
	used, pending := map[string]bool{}, mentionedBy(def.Node)
	for ; len(pending) > 0; pending = pending[1:] {
		if f := bodies[pending[0]]; f != nil && !used[pending[0]] {
			used[pending[0]] = true
			pending = append(pending, slices.Concat(mentionedBy(f.NodeDef), related[pending[0]], byAPI[string(f.Attr["api_implements"].GetS())])...)
		}
	}
	return used
}

// mentionedBy returns the ops and functions that nodes name.
func mentionedBy(nodes []*tfpb.NodeDef) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Op)
		for _, f := range FunctionsIn(node.Attr) {
			names = append(names, f.Name)
		}
	}
	return names
}

// KeepNeeded removes the nodes and functions that the roots do not need.
func KeepNeeded(def *tfpb.GraphDef, roots []string) {
	index := NewIndex()
	index.Add(def)
	needed := index.Needed(roots, nil)
	KeepNodes(def, func(name string) bool { _, ok := needed[name]; return ok })
}
