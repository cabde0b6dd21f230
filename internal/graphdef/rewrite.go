package graphdef

import (
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// SetVersions relabels a graph with a later version, and keeps its meaning.
func SetVersions(def *tfpb.GraphDef, versions *tfpb.VersionDef) {
	const scalarMeantAnyShape = 21 // the last version in which it did
	if def.GetVersions().GetProducer() <= scalarMeantAnyShape {
		for _, node := range def.Node {
			if node.Op == "Placeholder" && len(node.Attr["shape"].GetShape().GetDim()) == 0 {
				delete(node.Attr, "shape")
			}
		}
	}
	def.Versions = versions
}

// PrefixNodes puts a prefix, which ends in a slash, on a graph's nodes and loops.
func PrefixNodes(def *tfpb.GraphDef, prefix string) {
	for _, node := range def.Node {
		node.Name = prefix + node.Name
		for i, input := range node.Input {
			if control, ok := strings.CutPrefix(input, "^"); ok {
				node.Input[i] = "^" + prefix + control
			} else {
				node.Input[i] = prefix + input
			}
		}
		groups := node.Attr["_class"].GetList().GetS()
		for i, group := range groups {
			groups[i] = []byte(strings.Replace(string(group), "loc:@", "loc:@"+prefix, 1))
		}
		if node.Op == "Enter" || node.Op == "RefEnter" {
			prefixAttr(node.Attr, "frame_name", prefix)
		}
	}
}

func prefixAttr(attrs Attrs, name, prefix string) {
	if value := attrs[name].GetS(); len(value) > 0 {
		attrs[name] = String(prefix + string(value))
	}
}

// PrefixFunctions puts a prefix on a graph's functions, wherever they are named.
func PrefixFunctions(def *tfpb.GraphDef, prefix string) {
	library, defined := def.GetLibrary(), Functions(def)
	if library == nil {
		return
	}
	rename := func(name *string) {
		if defined[*name].GetSignature() != nil {
			*name = prefix + *name
		}
	}
	renameIn := func(attrs Attrs) {
		for _, f := range FunctionsIn(attrs) {
			rename(&f.Name)
		}
	}
	for _, node := range AllNodes(def) {
		rename(&node.Op)
		renameIn(node.Attr)
	}
	for _, f := range library.Function {
		if f.Signature != nil {
			rename(&f.Signature.Name)
		}
		renameIn(f.Attr)
		// By these, TensorFlow's optimizer swaps one function for another.
		for _, name := range []string{"api_implements", "forward_function_name", "backward_function_name"} {
			prefixAttr(f.Attr, name, prefix)
		}
	}
	for _, gradient := range library.Gradient {
		rename(&gradient.FunctionName)
		rename(&gradient.GradientFunc)
	}
	library.RegisteredGradients = nil // only Python reads them
}
