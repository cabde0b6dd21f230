package optimize

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

func node(name, op string, inputs ...string) *tfpb.NodeDef {
	return &tfpb.NodeDef{Name: name, Op: op, Input: inputs, Attr: graphdef.Attrs{}}
}

func calling(def *tfpb.NodeDef, attr, function string) *tfpb.NodeDef {
	def.Attr[attr] = graphdef.Func(function)
	return def
}

func sharing(def *tfpb.NodeDef, name string) *tfpb.NodeDef {
	def.Attr["shared_name"] = graphdef.String(name)
	return def
}

func TestWritesAreTracedToTheirVariables(t *testing.T) {
	_, err := cbridge.Load()
	require.NoError(t, err)
	functions := map[string]*tfpb.FunctionDef{}
	for name, nodes := range map[string][]*tfpb.NodeDef{
		"reads":        {node("read", "ReadVariableOp", "first")},
		"writesSecond": {node("same", "Identity", "second"), node("write", "AssignAddVariableOp", "same:output:0", "first")},
		"swaps":        {calling(node("call", "StatefulPartitionedCall", "second", "first"), "f", "writesSecond")},
		"writesByName": {sharing(node("own", "VarHandleOp"), "b"), node("write", "AssignVariableOp", "own:resource:0", "first")},
		"recurs":       {calling(node("call", "StatefulPartitionedCall", "first", "second"), "f", "recurs")},
	} {
		functions[name] = &tfpb.FunctionDef{NodeDef: nodes, Signature: &tfpb.OpDef{InputArg: []*tfpb.OpDef_ArgDef{{Name: "first"}, {Name: "second"}}}}
	}
	graph := []*tfpb.NodeDef{
		node("a", "VarHandleOp"), node("b", "VarHandleOp"), sharing(node("alias", "VarHandleOp"), "a"), node("old", "VariableV2"),
		node("table", "MutableHashTableV2"), node("x", "Placeholder"), node("entered", "Enter", "a"), node("either", "Merge", "a", "b"),
	}
	const untraced = "any"
	for name, one := range map[string]struct {
		def  *tfpb.NodeDef
		want []string
	}{
		"a read":                 {node("n", "ResourceGather", "a", "x"), nil},
		"a write":                {node("n", "AssignVariableOp", "a", "x", "^b"), []string{"a"}},
		"through another node":   {node("n", "AssignVariableOp", "alias", "x"), []string{"a"}},
		"inside a loop":          {node("n", "AssignVariableOp", "entered", "x"), []string{"a"}},
		"by a reference":         {node("n", "AssignAdd", "old", "x"), []string{"old"}},
		"by an optimizer":        {node("n", "ResourceApplyAdagrad", "a", "b", "x", "x"), []string{"a", "b"}},
		"by a generator":         {node("n", "RngReadAndSkip", "a", "x", "x"), []string{"a"}},
		"of a table":             {node("n", "LookupTableInsertV2", "table", "x", "x"), nil},
		"a function that reads":  {calling(node("n", "StatefulPartitionedCall", "a", "b"), "f", "reads"), nil},
		"a function that writes": {calling(node("n", "StatefulPartitionedCall", "a", "b", "^x"), "f", "writesSecond"), []string{"b"}},
		"a function as the op":   {node("n", "writesSecond", "a", "b"), []string{"b"}},
		"two calls deep":         {calling(node("n", "StatefulPartitionedCall", "a", "b"), "f", "swaps"), []string{"a"}},
		"a branch":               {calling(node("n", "If", "x", "a", "b"), "else_branch", "writesSecond"), []string{"b"}},
		"a loop's body":          {calling(node("n", "While", "a", "b"), "body", "writesSecond"), []string{"b"}},
		"a handle of its own":    {calling(node("n", "StatefulPartitionedCall", "x", "x"), "f", "writesByName"), []string{"b"}},
		"a chosen handle":        {node("n", "AssignVariableOp", "either", "x"), []string{untraced}},
		"a captured handle":      {calling(node("n", "MapDataset", "x", "a"), "f", "writesSecond"), []string{untraced}},
		"recursion":              {calling(node("n", "StatefulPartitionedCall", "a", "b"), "f", "recurs"), []string{untraced}},
	} {
		found := (&writeFinder{functions, map[string]*writes{}}).among([]*tfpb.NodeDef{one.def}, graphdef.ByName(graph))
		got := slices.Sorted(maps.Keys(found.variables))
		if found.untraced {
			got = append(got, untraced)
		}
		assert.Equal(t, one.want, got, name)
	}
}
