package passes

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	// minLookups is how many it takes to pay for checking their bounds ourselves.
	minLookups = 4
	// maxJoinedTable bounds the elements of a joined table, which is a second copy.
	maxJoinedTable = 1 << 26
)

// joinLookups makes one lookup of those that are concatenated or stacked, a row for each example.
func joinLookups(g *ir.Graph, v ir.Value) ir.Value {
	switch {
	case v.Is("Pack") && v.Rank() == 3 && v.Axis(v.Attr["axis"].GetI()) == 1 && sameLookups(v.In) == len(v.In):
		return lookUpAll(g, v.In)
	case !v.Is("ConcatV2") || v.Rank() < 2 || len(v.In[len(v.In)-1].Numbers()) != 1:
		return none
	}
	parts, axis := v.In[:len(v.In)-1], v.Axis(v.In[len(v.In)-1].Numbers()[0])
	for start := 0; axis > 0 && start < len(parts); start++ {
		run := parts[start : start+sameLookups(parts[start:])]
		if len(run) < minLookups || slices.ContainsFunc(run[0].Sizes()[1:axis], func(size int64) bool { return size != 1 }) {
			continue
		}
		if joined := lookUpAll(g, run); joined != none {
			sizes := append([]int64{-1}, run[0].Sizes()[1:]...)
			sizes[axis] *= int64(len(run))
			return g.Concat(axis, slices.Concat(parts[:start], []ir.Value{g.Reshape(joined, sizes...)}, parts[start+len(run):])...)
		}
	}
	return none
}

// lookupOf matches a value that holds, for each example, one row of a fixed table.
func lookupOf(v ir.Value) (table, ids ir.Value, ok bool) {
	gather := v
	if source, isReshaped := reshapeSource(v); isReshaped && v.Private() {
		gather = source
	}
	if !gather.Is("GatherV2") || !gather.Private() || v.Rank() < 2 || gather.Rank() < 0 || !slices.Equal(gather.In[2].Numbers(), []int64{0}) {
		return none, none, false
	}
	table, ids = gather.In[0], gather.In[1]
	return table, ids, table.Fixed && !ids.Fixed && table.Rank() == 2 && table.Elements() > 0 && ids.Rank() > 0 &&
		(ids.DType() == tensor.Int32 || ids.DType() == tensor.Int64) &&
		ir.Product(ids.Dims()...) == ids.Dims()[0] && v.Dims()[0] == ids.Dims()[0]
}

// sameLookups counts the first values that are lookups of one shape.
func sameLookups(values []ir.Value) (n int) {
	_, firstIDs, _ := lookupOf(values[0])
	for _, v := range values {
		if _, ids, ok := lookupOf(v); !ok || !v.SameShape(values[0]) || !ids.SameShape(firstIDs) || ids.DType() != firstIDs.DType() {
			break
		}
		n++
	}
	return n
}

// lookUpAll returns the rows as [examples, lookups, width], or none.
func lookUpAll(g *ir.Graph, lookups []ir.Value) ir.Value {
	var tables, ids []ir.Value
	var sizes, starts []int64
	total := int64(0)
	for _, v := range lookups {
		table, id, _ := lookupOf(v)
		if i := slices.IndexFunc(lookups[:len(ids)], func(other ir.Value) bool { t, _, _ := lookupOf(other); return t == table }); i >= 0 {
			starts = append(starts, starts[i])
		} else {
			tables, starts, total = append(tables, table), append(starts, total), total+table.Size(0)
		}
		ids, sizes = append(ids, id), append(sizes, table.Size(0))
	}
	if len(lookups) < minLookups || total*tables[0].Size(1) > maxJoinedTable {
		return none
	}
	all := sideBySide(g, ids)
	like := func(c ir.Value) ir.Value { return g.Add("Cast", graphdef.Attrs{"DstT": graphdef.Type(all.DType())}, c) }
	// An id outside its own table must not find a row of the next. As -1 it is still an error.
	inRange := g.Op("LogicalAnd", g.Op("GreaterEqual", all, like(g.Int(0))), g.Op("Less", all, like(g.Ints(sizes...))))
	rows := g.Op("SelectV2", inRange, g.Op("AddV2", all, like(g.Ints(starts...))), like(g.Int(-1)))
	return g.Op("GatherV2", g.Concat(0, tables...), rows, g.Int(0))
}

// sideBySide returns values that have one element for each example, or one in all,
// as the columns of a matrix. Where all come from the same op, it does that op once.
func sideBySide(g *ir.Graph, values []ir.Value) ir.Value {
	first := values[0]
	all := func(test func(ir.Value) bool) bool {
		return !slices.ContainsFunc(values, func(v ir.Value) bool { return !test(v) })
	}
	inputs := func(i int) []ir.Value { return lists.Map(values, func(v ir.Value) ir.Value { return v.In[i] }) }
	isColumn := func(v ir.Value) bool { return v.SameShape(first) && !v.Fixed }
	if all(func(v ir.Value) bool { return v.Fixed }) {
		return g.Concat(0, lists.Map(values, func(v ir.Value) ir.Value { return g.Reshape(v, 1) })...)
	}
	if matrix := matrixOf(g, values); matrix != none {
		return matrix
	}
	if all(func(v ir.Value) bool { _, ok := reshapeSource(v); return ok && v.In[0].SameShape(first.In[0]) }) {
		return sideBySide(g, inputs(0))
	}
	alike := (first.Is(ir.Unary...) || first.Is(ir.Binary...) || first.Is("SelectV2")) && !first.Is("BiasAdd") &&
		all(func(v ir.Value) bool { return v.Op == first.Op && maps.EqualFunc(v.Attr, first.Attr, equalAttrs) })
	for i := 0; alike && i < len(first.In); i++ {
		alike = all(func(v ir.Value) bool { return isColumn(v.In[i]) }) || all(func(v ir.Value) bool { return v.In[i].Fixed && v.In[i].Elements() == 1 })
	}
	if !alike {
		return g.Concat(1, lists.Map(values, func(v ir.Value) ir.Value { return g.Reshape(v, -1, 1) })...)
	}
	operands := make([]ir.Value, len(first.In))
	for i := range operands {
		operands[i] = sideBySide(g, inputs(i))
	}
	return g.Like(first, operands...)
}

func equalAttrs(a, b *tfpb.AttrValue) bool { return proto.Equal(a, b) }

// matrixOf returns the values side by side if all are columns of one matrix, or none.
func matrixOf(g *ir.Graph, values []ir.Value) ir.Value {
	var columns []int64
	for _, v := range values {
		parts := v.Slices()
		if len(parts) != 2 || !parts[0].Whole || parts[1].Start < 0 || parts[1].Start >= v.In[0].Size(1) ||
			!parts[1].Removed && v.Size(1) != 1 || v.In[0] != values[0].In[0] {
			return none
		}
		columns = append(columns, parts[1].Start)
	}
	matrix, order := values[0].In[0], g.Ints(columns...)
	if order.CountsUp() && int64(len(columns)) == matrix.Size(1) {
		return matrix
	}
	return g.Op("GatherV2", matrix, order, g.Int(1))
}
