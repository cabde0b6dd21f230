package graphdef

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// CPUFor returns the CPU of the task that a node asks for, unless it asks for a CPU.
func CPUFor(node *tfpb.NodeDef) (name string, differs bool) {
	device, err := ParseDevice(node.Device)
	differs = err == nil && device.Type != "CPU"
	device.Type, device.Number = "CPU", ""
	return device.String(), differs
}

// KeepQueuesOnCPU puts every queue on a CPU. On a GPU, QueueIsClosedV2 writes its
// answer to device memory from the host, which crashes.
func KeepQueuesOnCPU(def *tfpb.GraphDef) (changed bool) {
	for _, node := range AllNodes(def) {
		if !strings.Contains(node.Op, "Queue") {
			continue
		}
		if op, ok := LookupOp(node.Op); ok && op.MakesQueue {
			if device, differs := CPUFor(node); differs {
				node.Device, changed = device, true
			}
		}
	}
	return changed
}

// A TensorMap cannot be on a GPU: TensorFlow copies its keys there, which fails for
// strings, and then hashes them from the host, which crashes. No map op has a GPU
// kernel, but Identity, control flow, lists and variables have, and take any variant.

// variantSources can give a variant of a type that the graph does not show.
var variantSources = strings.Fields(`Placeholder PlaceholderV2 PlaceholderWithDefault Const ParseTensor VarHandleOp VariableV2 Variable`)

// KeepMapsOnCPU puts the nodes that take or give a variant on a CPU, if any variant
// in the graph could be a map. Other nodes still go where TensorFlow likes.
func KeepMapsOnCPU(def *tfpb.GraphDef) (changed bool) {
	if !couldHoldMap(def) {
		return false
	}
	functions := Functions(def)
	var added []*tfpb.NodeDef
	for function, node := range AllNodes(def) {
		device, differs := CPUFor(node)
		if !differs || !carriesVariant(node, functions) || node.Attr[inlineEarly].GetB() {
			continue
		}
		changed = true
		if !canInline(node, functions) {
			node.Device = device
			continue
		}
		// A call would hand its device down to all of its body, so it keeps the one it has.
		SetAttr(node, inlineEarly, Bool(true))
		if function == "" && len(node.Attr["Tout"].GetList().GetType()) > 0 {
			added = append(added, takeOverResults(node, device))
		}
	}
	def.Node = append(def.Node, added...)
	return changed
}

// inlineEarly has TensorFlow replace a call with its body before it places any node.
const inlineEarly = "_lower_as_multi_device_function"

func canInline(node *tfpb.NodeDef, functions map[string]*tfpb.FunctionDef) bool {
	f := functions[Callee(node)]
	return f != nil && Callee(node) != node.Op && !f.Attr["_noinline"].GetB() && !node.Attr["_XlaMustCompile"].GetB()
}

// takeOverResults renames a call, and returns a node on device with its name and its
// results. Fetching one from an inlined call would take them all to the call's device.
func takeOverResults(call *tfpb.NodeDef, device string) *tfpb.NodeDef {
	results := &tfpb.NodeDef{Name: call.Name, Op: "IdentityN", Device: device, Attr: Attrs{"T": call.Attr["Tout"]}}
	call.Name += "/tensorbridge_call"
	for i := range call.Attr["Tout"].GetList().GetType() {
		results.Input = append(results.Input, Endpoint{call.Name, i}.String())
	}
	results.Input = append(results.Input, "^"+call.Name)
	return results
}

func couldHoldMap(def *tfpb.GraphDef) bool {
	for _, node := range AllNodes(def) {
		if strings.Contains(node.Op, "TensorMap") || slices.Contains(variantSources, node.Op) && mentionsVariant(node.Attr) {
			return true
		}
	}
	return false
}

func carriesVariant(node *tfpb.NodeDef, functions map[string]*tfpb.FunctionDef) bool {
	if strings.Contains(node.Op, "Dataset") || strings.Contains(node.Op, "Iterator") {
		return false // they are on a GPU only to prefetch there
	}
	signature := functions[node.Op].GetSignature()
	if signature == nil {
		op, ok := LookupOp(node.Op)
		if !ok {
			return false
		}
		signature = op.Def
	}
	return mentionsVariant(node.Attr) || slices.ContainsFunc(slices.Concat(signature.InputArg, signature.OutputArg), func(arg *tfpb.OpDef_ArgDef) bool {
		return tensor.DType(arg.Type) == tensor.Variant
	})
}
