package tf

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// eachNode visits a graph's nodes, then those in its functions, for which
// function is the name and a slash.
func eachNode(def *tfpb.GraphDef, visit func(function string, node *tfpb.NodeDef) error) error {
	visitAll := func(function string, nodes []*tfpb.NodeDef) error {
		for _, node := range nodes {
			if node.Attr == nil {
				node.Attr = attrs{}
			}
			if err := visit(function, node); err != nil {
				return err
			}
		}
		return nil
	}
	err := visitAll("", def.Node)
	for _, f := range def.GetLibrary().GetFunction() {
		if err == nil {
			err = visitAll(f.GetSignature().GetName()+"/", f.NodeDef)
		}
	}
	return err
}

// upgrade relabels a graph with the library's version, because a session
// refuses nodes from a second one.
func upgrade(def *tfpb.GraphDef, versions *tfpb.VersionDef) {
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

// prefixNodes puts a prefix, which ends in a slash, on a graph's nodes and loops.
func prefixNodes(def *tfpb.GraphDef, prefix string) {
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

func prefixAttr(attrs attrs, name, prefix string) {
	if value := attrs[name].GetS(); len(value) > 0 {
		attrs[name] = stringAttr(prefix + string(value))
	}
}

func prefixFunctions(def *tfpb.GraphDef, prefix string) {
	library := def.GetLibrary()
	defined := map[string]bool{}
	for _, f := range library.GetFunction() {
		defined[f.GetSignature().GetName()] = f.Signature != nil
	}
	rename := func(name *string) {
		if defined[*name] {
			*name = prefix + *name
		}
	}
	var renameIn func(attrs)
	renameIn = func(attrs attrs) {
		for _, attr := range attrs {
			for _, f := range append(slices.Clip(attr.GetList().GetFunc()), attr.GetFunc()) {
				if f != nil {
					rename(&f.Name)
					renameIn(f.Attr)
				}
			}
		}
	}
	_ = eachNode(def, func(_ string, node *tfpb.NodeDef) error { // it returns only our errors
		rename(&node.Op)
		renameIn(node.Attr)
		return nil
	})
	for _, f := range library.GetFunction() {
		if f.Signature != nil {
			rename(&f.Signature.Name)
		}
		renameIn(f.Attr)
		// By these, the optimizer swaps one function for another.
		for _, name := range []string{"api_implements", "forward_function_name", "backward_function_name"} {
			prefixAttr(f.Attr, name, prefix)
		}
	}
	for _, gradient := range library.GetGradient() {
		rename(&gradient.FunctionName)
		rename(&gradient.GradientFunc)
	}
	if library != nil {
		library.RegisteredGradients = nil // only Python reads them
	}
}

// isUnnamedHandle picks the variables that TensorFlow would make all one.
func isUnnamedHandle(_ string, node *tfpb.NodeDef) bool {
	return node.Op == "VarHandleOp" && sharedName(node) == ""
}

// nameResources gives each picked node a shared_name of its own.
func nameResources(graphDef []byte, pick func(function string, node *tfpb.NodeDef) bool) ([]byte, error) {
	def := new(tfpb.GraphDef)
	if err := proto.Unmarshal(graphDef, def); err != nil {
		return nil, err
	}
	_ = eachNode(def, func(function string, node *tfpb.NodeDef) error { // it returns only our errors
		if pick(function, node) {
			node.Attr["shared_name"] = stringAttr("tensorbridge/" + function + node.Name)
		}
		return nil
	})
	return proto.Marshal(def)
}
