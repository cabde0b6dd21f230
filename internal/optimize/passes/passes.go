package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// Pass is one rewrite.
type Pass struct {
	Name string
	// rule returns a faster equal of a value, or none.
	rule func(*ir.Graph, ir.Value) ir.Value
	// cpuOnly is set if a GPU does better with the graph as it was.
	cpuOnly bool
	// repeats is set if it can do more once the shapes that it has made known have spread.
	repeats bool
}

// All lists the passes in order. Importing has already inlined the functions, and
// made constants of the variables that nothing writes.
var All = []Pass{
	{Name: "simplify shapes", rule: simplify},
	{Name: "rewrite recurrent loops", rule: rewriteLoop, cpuOnly: true, repeats: true}, // needs known shapes
	{Name: "fuse activations", rule: fuseActivation},                                   // before anything takes their scales
	{Name: "fuse layer normalisation", rule: fuseLayerNorm},                            // the same
	{Name: "slice before products", rule: sliceFirst},
	{Name: "flatten products", rule: flattenProduct}, // those that loops hoisted, too
	{Name: "move reshapes down", rule: sinkReshape},  // so that what follows a product is next to it
	{Name: "fold padding", rule: foldPadding},        // before shifts, which must see it
	{Name: "move attention's scale to its weights", rule: moveScaleToWeights},
	{Name: "fold scales and shifts", rule: foldAffine},
	{Name: "join lookups", rule: joinLookups},
	{Name: "join products", rule: joinProducts}, // after attention's scale is in the query's weights
	{Name: "split attention heads at once", rule: joinHeads},
	{Name: "fuse layers", rule: fuseLayer}, // last, since no other pass knows a fused layer
}

// Run applies the passes whose names are not skipped, and computes the constants.
// It returns the names of those that changed something.
func Run(g *ir.Graph, skip []string) (applied []string, err error) {
	mergeDuplicates(g)
	for i, pass := range All {
		if !slices.Contains(skip, pass.Name) && (!pass.cpuOnly || !g.HasGPU) && pass.apply(g, !slices.Contains(skip, All[0].Name)) {
			applied = append(applied, pass.Name)
		}
		// The passes need to see small constants. Those that they make can wait.
		if i == 0 || i == len(All)-1 {
			if err := g.FoldConstants(); err != nil {
				return nil, err
			}
			mergeDuplicates(g)
		}
	}
	return applied, nil
}

// maxRounds is more than the recurrent layers that are ever stacked.
const maxRounds = 32

// apply reports whether the pass changed anything.
func (p Pass) apply(g *ir.Graph, maySimplify bool) (changed bool) {
	for range maxRounds {
		before := g.Changes()
		if g.Rewrite(func(v ir.Value) ir.Value { return p.rule(g, v) }); g.Changes() == before {
			break
		}
		changed = true
		if g.Infer(); maySimplify {
			g.Rewrite(func(v ir.Value) ir.Value { return simplify(g, v) })
			mergeDuplicates(g)
		}
		if !p.repeats {
			break
		}
	}
	return changed
}
