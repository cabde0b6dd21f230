package graphdef

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var knownKernels sync.Map // op type to []*tfpb.KernelDef

// HasKernel reports whether the library can run an op whose attribute T is dt, on
// a device of one of these types. dt is 0 for an op that has no such attribute.
func HasKernel(opType string, dt tensor.DType, deviceTypes ...string) bool {
	kernels, ok := knownKernels.Load(opType)
	if !ok {
		list := new(tfpb.KernelList)
		if serialized, err := cbridge.RegisteredKernels(opType); err != nil || proto.Unmarshal(serialized, list) != nil {
			return false
		}
		kernels, _ = knownKernels.LoadOrStore(opType, list.Kernel)
	}
	return slices.ContainsFunc(kernels.([]*tfpb.KernelDef), func(k *tfpb.KernelDef) bool {
		return slices.Contains(deviceTypes, k.DeviceType) && !slices.ContainsFunc(k.Constraint, func(c *tfpb.KernelDef_Constraint) bool {
			return c.Name == "T" && dt != 0 && !slices.Contains(c.AllowedValues.GetList().GetType(), int32(dt))
		})
	})
}

// use is an op with its attribute T, or a function that is always called.
type use struct {
	name string
	dt   tensor.DType
}

func useOf(node *tfpb.NodeDef) use {
	if IsCompiled(node.Op, node.Attr) { // XLA has kernels of its own
		return use{}
	}
	return use{Callee(node), tensor.DType(node.Attr["T"].GetType())}
}

// rewrittenOps have no kernel, because TensorFlow replaces them before it runs.
var rewrittenOps = anyOf(`AccumulateNV2 ParallelConcat Nccl.* .*TPU.* _?Xla.*`)

// MissingKernel returns an op that the nodes always run and the library cannot, or "".
func (x *Index) MissingKernel(nodes map[string]Node) string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var pending []use
	for _, node := range nodes {
		pending = append(pending, node.use)
	}
	for seen := (map[use]bool{{}: true}); len(pending) > 0; pending = pending[1:] {
		u := pending[0]
		if seen[u] {
			continue
		}
		seen[u] = true
		if body, isFunction := x.uses[u.name]; isFunction {
			pending = append(pending, body...)
		} else if _, isOp := LookupOp(u.name); isOp && !rewrittenOps.MatchString(u.name) && !HasKernel(u.name, u.dt, "CPU", "GPU", "DEFAULT") {
			return u.name
		}
	}
	return ""
}
