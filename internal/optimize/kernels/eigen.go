package kernels

import (
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// eigenProduct is the one product that TensorFlow neither fuses nor hands to oneDNN,
// whose cost for each call is more than a small product's.
const eigenProduct = "BatchMatMulV3"

func lowerToEigen(g *ir.Graph, v ir.Value) ir.Value {
	if v.DType() != tensor.Float32 || !available(eigenProduct) {
		return none
	}
	product := func(x, w ir.Value) ir.Value {
		attrs := graphdef.Attrs{"Tout": graphdef.Type(tensor.Float32), "adj_x": graphdef.Bool(v.Flag("adj_x")), "adj_y": graphdef.Bool(v.Flag("adj_y"))}
		return g.Add(eigenProduct, attrs, x, w)
	}
	switch {
	case v.Is("BatchMatMulV2"):
		return product(v.In[0], v.In[1])
	case v.Is(ir.OpLayer) && v.Text("op") == "MatMul":
		return finishLayer(g, product(v.In[0], v.In[1]), v)
	case v.Is(ir.OpLayer) && v.Text("op") == "Conv2D" && isOnePixel(v):
		return finishLayer(g, product(v.In[0], g.Reshape(v.In[1], v.In[1].Size(2), v.In[1].Size(3))), v)
	}
	return none
}

// isOnePixel reports whether a convolution is a plain product, as in a squeeze-and-excite block.
func isOnePixel(v ir.Value) bool {
	x, w := v.In[0], v.In[1]
	return x.Size(1) == 1 && x.Size(2) == 1 && w.Size(0) == 1 && w.Size(1) == 1 && v.Size(1) == 1 && v.Size(2) == 1 && v.Text("padding") != "EXPLICIT"
}
