package passes

import (
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// Each library spells GELU and layer normalisation in its own way. So the passes
// that look for them compute a few nodes on sample numbers, and go by the results.
// Only smooth ops are computed: two small formulas of those that agree on many
// numbers agree on all.

// row is a tensor's values along its last axis. One number stands for any length.
type row = []float64

var (
	unaryFunctions = map[string]func(float64) float64{
		"Neg": func(x float64) float64 { return -x }, "Square": func(x float64) float64 { return x * x },
		"Rsqrt": func(x float64) float64 { return 1 / math.Sqrt(x) }, "Reciprocal": func(x float64) float64 { return 1 / x },
		"Sqrt": math.Sqrt, "Erf": math.Erf, "Erfc": math.Erfc, "Tanh": math.Tanh, "Sigmoid": sigmoid,
	}
	binaryFunctions = map[string]func(a, b float64) float64{
		"AddV2": func(a, b float64) float64 { return a + b }, "BiasAdd": func(a, b float64) float64 { return a + b },
		"Sub": func(a, b float64) float64 { return a - b }, "Mul": func(a, b float64) float64 { return a * b },
		"RealDiv": func(a, b float64) float64 { return a / b }, "Pow": math.Pow,
		"SquaredDifference": func(a, b float64) float64 { return (a - b) * (a - b) },
	}
)

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// maxFormula is more nodes than any spelling has.
const maxFormula = 24

// formulaOf returns the nodes that follow from x and small constants alone, each
// after its inputs. With perRow, they may take means along the last axis and have
// a constant for each channel.
func formulaOf(x ir.Value, perRow bool) []ir.Value {
	formula := []ir.Value{x}
	usable := func(in ir.Value) bool {
		return slices.Contains(formula, in) || in.Floats() != nil && in.Rank() <= x.Rank() && (in.Elements() == 1 || perRow && isPerChannel(in, x))
	}
	for i := 0; i < len(formula) && len(formula) <= maxFormula; i++ {
		for _, n := range formula[i].Users() {
			if n.Outputs() != 1 || slices.Contains(formula, n.Out(0)) {
				continue
			}
			v := n.Out(0)
			if unaryFunctions[n.Op] != nil || binaryFunctions[n.Op] != nil && n.Text("data_format") != "NCHW" && usable(n.In[0]) && usable(n.In[1]) ||
				perRow && isRowMean(v) && v.In[0].SameShape(x) {
				formula = append(formula, v)
			}
		}
	}
	return formula
}

func isRowMean(v ir.Value) bool {
	return v.Is("Mean") && v.Flag("keep_dims") && slices.Equal(v.ReducedAxes(), []int{v.In[0].Rank() - 1})
}

// evaluate computes a formula on a row.
func evaluate(formula []ir.Value, x row) map[ir.Value]row {
	rows := map[ir.Value]row{formula[0]: x}
	get := func(v ir.Value) row {
		if rows[v] == nil {
			return lists.Map(v.Floats(), func(f float32) float64 { return float64(f) })
		}
		return rows[v]
	}
	for _, v := range formula[1:] {
		switch a := get(v.In[0]); {
		case v.Is("Mean"):
			rows[v] = row{mean(a)}
		case len(v.In) == 1:
			rows[v] = lists.Map(a, unaryFunctions[v.Op])
		default:
			b := get(v.In[1])
			rows[v] = make(row, max(len(a), len(b)))
			for i := range rows[v] {
				rows[v][i] = binaryFunctions[v.Op](a[i%len(a)], b[i%len(b)])
			}
		}
	}
	return rows
}

func mean(x row) (sum float64) {
	for _, v := range x {
		sum += v
	}
	return sum / float64(len(x))
}

// agree allows for constants that were rounded to float32.
func agree(got, want row) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-7+5e-7*math.Abs(b) })
}
