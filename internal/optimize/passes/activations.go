package passes

import (
	"math"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

var activations = map[string]func(float64) float64{
	ir.OpSwish: func(x float64) float64 { return x * sigmoid(x) },
	ir.OpGelu:  func(x float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) },
	ir.OpGeluTanh: func(x float64) float64 {
		return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	},
}

// probes has numbers of both signs, from 0.001 to about 10,000.
var probes = func() (numbers row) {
	for x := 0.001; x < 1e4; x *= 1.37 {
		numbers = append(numbers, x, -x)
	}
	return numbers
}()

// fuseActivation makes one op of swish or GELU of x, however it is spelt.
func fuseActivation(g *ir.Graph, x ir.Value) ir.Value {
	if !isFloat(x) || len(x.Users()) < 2 || x.Rank() < 0 {
		return none
	}
	formula := formulaOf(x, false)
	results := evaluate(formula, probes)
	for op, function := range activations {
		for _, v := range formula[1:] {
			if v.Is("Mul", "RealDiv", "AddV2") && agree(results[v], lists.Map(probes, function)) {
				g.Replace(v, g.Op(op, x))
			}
		}
	}
	return none
}
