package kernels

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// oneDNN's kernels are in most x86 builds, and run when they are named, even
// while TensorFlow would not choose them.

// layerKernel describes the op that runs one kind of layer.
type layerKernel struct {
	op string
	// fuses lists what may follow the bias, as the op names it.
	fuses []string
}

var (
	layerKernels = map[string]layerKernel{
		"MatMul":                {"_MklNativeFusedMatMul", strings.Fields("Add Relu Relu6 Elu LeakyRelu Tanh Sigmoid GeluExact GeluApproximate")},
		"Conv2D":                {"_MklNativeFusedConv2D", strings.Fields("Add Relu Relu6 Elu LeakyRelu _MklSwish Add,Relu Add,Relu6 Add,Elu Add,LeakyRelu")},
		"DepthwiseConv2dNative": {"_MklNativeFusedDepthwiseConv2dNative", strings.Fields("Relu Relu6 Elu")},
	}
	activationNames = map[string]string{ir.OpSwish: "_MklSwish", ir.OpGelu: "GeluExact", ir.OpGeluTanh: "GeluApproximate"}
	// twins take the same inputs and attributes as the op that they stand for.
	twins = map[string]string{
		"Softmax": "_MklSoftmax", "BatchMatMulV2": "_MklBatchMatMulV2", "MaxPool": "_MklNativeMaxPool", "AvgPool": "_MklNativeAvgPool",
		"Transpose": "_MklTranspose", ir.OpSwish: "_MklSwish",
	}
	unlabelled = []string{"_MklSwish", "_MklLayerNorm"}
)

func available(op string) bool { return graphdef.HasKernel(op, tensor.Float32, "CPU") }

// add adds one of oneDNN's ops, with those of the attributes that it has.
func add(g *ir.Graph, op string, given graphdef.Attrs, inputs ...ir.Value) ir.Value {
	known, _ := graphdef.LookupOp(op)
	attrs := graphdef.Attrs{}
	for name, value := range given {
		if known.Attr(name) != nil {
			attrs[name] = value
		}
	}
	if !slices.Contains(unlabelled, op) {
		attrs["_kernel"] = graphdef.String("MklNameChangeOp")
	}
	return g.Add(op, attrs, inputs...)
}

func lowerToOneDNN(g *ir.Graph, v ir.Value) ir.Value {
	switch {
	case v.DType() != tensor.Float32 || v.Rank() < 2 || v.Rank() > 5:
		return none
	case v.Text("padding") != "" && !isNeverEmpty(g, v): // on nothing, a convolution gives back its input and a pool aborts
		return none
	case v.Is(ir.OpLayer):
		return oneDNNLayer(g, v)
	case v.Is(ir.OpLayerNorm) && available("_MklLayerNorm") && v.Rank() <= 3:
		return add(g, "_MklLayerNorm", v.Attr, v.In...)
	case v.Is(ir.OpLayerNorm) && available("_MklLayerNorm"):
		return g.Op("Reshape", add(g, "_MklLayerNorm", v.Attr, g.Reshape(v.In[0], -1, v.Size(-1)), v.In[1], v.In[2]), g.Op("Shape", v.In[0]))
	case twins[v.Op] != "" && available(twins[v.Op]) && v.Text("padding") != "EXPLICIT":
		return add(g, twins[v.Op], v.Attr, v.In...)
	}
	return none
}

func isNeverEmpty(g *ir.Graph, v ir.Value) bool {
	return v.In[0].Rank() >= 0 && g.AssumePositive(v.In[0].Dims()...) && g.AssumePositive(v.Dims()...)
}

// maxSharers is how many layers may read one weight, since each keeps a copy in its own layout.
const maxSharers = 2

func oneDNNLayer(g *ir.Graph, v ir.Value) ir.Value {
	kernel, attrs := layerKernels[v.Text("op")], linearAttrs(v)
	if !available(kernel.op) || len(v.In[1].Users()) > 2*maxSharers { // the lowered ones may count twice
		return none
	}
	if known, _ := graphdef.LookupOp(kernel.op); v.Text("padding") == "EXPLICIT" && known.Attr("explicit_paddings") == nil {
		return none
	}
	var steps []string
	if len(v.In) > 3 {
		steps = append(steps, "Add")
	}
	if name := v.Text("activation"); name != "" {
		steps = append(steps, cmp.Or(activationNames[name], name))
	}
	fused := steps
	for len(fused) > 0 && !slices.Contains(kernel.fuses, strings.Join(fused, ",")) {
		fused = fused[:len(fused)-1]
	}
	args := v.In[2:3]
	if slices.Contains(fused, "Add") {
		args = v.In[2:4]
	}
	attrs["fused_ops"], attrs["is_filter_const"] = graphdef.Strings(append([]string{"BiasAdd"}, fused...)...), graphdef.Bool(true)
	attrs["num_args"], attrs["TArgs"] = graphdef.Int(int64(len(args))), graphdef.Types(slices.Repeat([]tensor.DType{tensor.Float32}, len(args))...)
	if alpha := v.Attr["alpha"]; alpha != nil {
		attrs["leakyrelu_alpha"] = alpha
	}
	y := add(g, kernel.op, attrs, slices.Concat(v.In[:2], args)...)
	if len(args) == 1 {
		y = addResidual(g, y, v)
	}
	switch {
	case len(fused) == len(steps):
		return y
	case v.Text("activation") == ir.OpSwish && available("_MklSwish"):
		return add(g, "_MklSwish", nil, y)
	}
	return activate(g, y, v)
}
