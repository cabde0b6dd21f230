package passes

import (
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// fuseLayerNorm makes one op of a normalisation along x's last axis, with any scale and shift.
func fuseLayerNorm(g *ir.Graph, x ir.Value) ir.Value {
	if fused := fuseKerasLayerNorm(g, x); fused != none {
		return fused
	}
	if !isFloat(x) || x.Rank() < 2 || x.Size(-1) < 3 || !slices.ContainsFunc(x.Users(), func(n *ir.Node) bool { return n.Op == "Mean" }) {
		return none
	}
	formula := formulaOf(x, true)
	epsilon, ok := epsilonIn(formula)
	if !ok {
		return none
	}
	// The second is so narrow that epsilon matters.
	samples := []row{sampleRow(x.Size(-1), 1, 0), sampleRow(x.Size(-1), math.Sqrt(epsilon), 0), sampleRow(x.Size(-1), 30, 7)}
	results := lists.Map(samples, func(sample row) map[ir.Value]row { return evaluate(formula, sample) })
	opposite := evaluate(formula, lists.Map(samples[0], unaryFunctions["Neg"]))
	for _, v := range slices.Backward(formula[1:]) {
		if !v.SameShape(x) {
			continue
		}
		// Opposite rows normalise to opposite values, which gives the scale and the shift.
		scale, shift := normalise(samples[0], epsilon), make(row, x.Size(-1))
		for i := range scale {
			scale[i], shift[i] = (results[0][v][i]-opposite[v][i])/2/scale[i], (results[0][v][i]+opposite[v][i])/2
		}
		matches := true
		for k, sample := range samples {
			want := normalise(sample, epsilon)
			for i := range want {
				want[i] = want[i]*scale[i] + shift[i]
			}
			matches = matches && agree(results[k][v], want)
		}
		if matches {
			g.Replace(v, addLayerNorm(g, x, floatVector(g, scale), floatVector(g, shift), float32(epsilon)))
			break
		}
	}
	return none
}

func epsilonIn(formula []ir.Value) (float64, bool) {
	for _, v := range formula[1:] {
		if !v.Is("Rsqrt", "Sqrt") {
			continue
		}
		if epsilon, _, ok := operands(v.In[0], "AddV2", func(in ir.Value) bool { return len(in.Floats()) == 1 }); ok {
			return float64(epsilon.Floats()[0]), epsilon.Floats()[0] > 0
		}
	}
	return 0, false
}

// sampleRow has no pattern, and no element near its mean.
func sampleRow(n int64, spread, centre float64) row {
	sample := make(row, n)
	for i := range sample {
		sample[i] = centre + spread*float64(1-i%2*2)*(1.5+math.Sin(float64(i*i)+centre+spread)/2)
	}
	return sample
}

func normalise(x row, epsilon float64) row {
	centre := mean(x)
	centred := lists.Map(x, func(v float64) float64 { return v - centre })
	deviation := math.Sqrt(mean(lists.Map(centred, unaryFunctions["Square"])) + epsilon)
	return lists.Map(centred, func(v float64) float64 { return v / deviation })
}

func floatVector(g *ir.Graph, values row) ir.Value {
	return g.Const(tensor.Vector(lists.Map(values, func(v float64) float32 { return float32(v) })))
}

func addLayerNorm(g *ir.Graph, x, scale, shift ir.Value, epsilon float32) ir.Value {
	return g.Add(ir.OpLayerNorm, graphdef.Attrs{"epsilon": graphdef.Float(epsilon)}, x, scale, shift)
}

// fuseKerasLayerNorm matches tf-keras's trick: a batch normalisation, in training
// mode, of a tensor reshaped to have a channel for each row.
func fuseKerasLayerNorm(g *ir.Graph, v ir.Value) ir.Value {
	if !v.Is("Reshape") || !v.In[0].Is("FusedBatchNormV3") || v.In[0].Index != 0 || !isFloat(v) {
		return none
	}
	norm := v.In[0]
	x, ok := reshapeSource(norm.In[0])
	isFilled := func(in ir.Value, value float32) bool {
		return allEqual(in.Floats(), value) || in.Is("Fill") && isScalar(in.In[1], value)
	}
	if !ok || !norm.Flag("is_training") || norm.Text("data_format") != "NCHW" || !v.SameShape(x) || x.Size(-1) < 1 ||
		norm.Size(0) != 1 || ir.Product(norm.Dims()[2:]...) != ir.Known(x.Size(-1)) || !isFilled(norm.In[1], 1) || !isFilled(norm.In[2], 0) {
		return none
	}
	n := x.Size(-1)
	return addLayerNorm(g, x, floatVector(g, slices.Repeat(row{1}, int(n))), g.Zeros(n), norm.Attr["epsilon"].GetF())
}
