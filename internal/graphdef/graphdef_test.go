package graphdef

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

func function(name string, nodes ...*tfpb.NodeDef) *tfpb.FunctionDef {
	return &tfpb.FunctionDef{Signature: &tfpb.OpDef{Name: name}, NodeDef: nodes}
}

// nestedCall calls "outer", and hands it "inner", which assigns, as an attribute.
func nestedCall() *tfpb.GraphDef {
	f := Func("outer")
	f.GetFunc().Attr = Attrs{"body": List(&tfpb.AttrValue_ListValue{Func: []*tfpb.NameAttrList{{Name: "inner"}}})}
	return &tfpb.GraphDef{
		Node: []*tfpb.NodeDef{{Name: "call", Op: "PartitionedCall", Attr: Attrs{"f": f}}},
		Library: &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{
			function("outer"), function("inner", &tfpb.NodeDef{Name: "set", Op: "AssignVariableOp"}),
		}},
	}
}

func newIndex(t *testing.T) *Index {
	_, err := cbridge.Load()
	require.NoError(t, err)
	return NewIndex()
}

func TestIndexSeesAFunctionInANestedAttribute(t *testing.T) {
	assert.True(t, newIndex(t).Add(nestedCall()).KeepsFeeds)
}

func TestPrefixReachesAFunctionInANestedAttribute(t *testing.T) {
	def := nestedCall()
	PrefixFunctions(def, "p_")
	var names []string
	for _, f := range FunctionsIn(def.Node[0].Attr) {
		names = append(names, f.Name)
	}
	assert.Equal(t, []string{"p_outer", "p_inner"}, names)
	assert.ElementsMatch(t, names, slices.Collect(maps.Keys(Functions(def))))
}

func TestFeedCutsOffWhatComesBeforeIt(t *testing.T) {
	x := newIndex(t)
	x.Add(&tfpb.GraphDef{Node: []*tfpb.NodeDef{
		{Name: "take", Op: "QueueDequeueV2"}, {Name: "first", Op: "NoOp"},
		{Name: "y", Op: "Identity", Input: []string{"take:1", "^first"}},
	}})
	assert.Equal(t, []string{"take"}, TraitsOf(x.Needed([]string{"y"}, nil)).Blockers)
	assert.ElementsMatch(t, []string{"y", "first"}, slices.Collect(maps.Keys(x.Needed([]string{"y"}, []Endpoint{{"take", 1}}))))
}

func TestDeviceNamesAreReadInEverySpelling(t *testing.T) {
	for _, name := range []string{"GPU:1", "gpu:1", "/gpu:1", "device:GPU:1", "/device:gpu:1", "/job:localhost/replica:0/task:0/device:GPU:1"} {
		assert.Equal(t, "/device:GPU:1", LocalDevice(name), name)
	}
	assert.Equal(t, "/device:XLA_CPU:0", LocalDevice("XLA_CPU:0"))
	placed := "/job:ps/replica:0/task:1/device:CPU:0"
	assert.True(t, AllowsDevice("/job:ps/cpu:*", placed))
	assert.False(t, AllowsDevice("/task:0", placed))
	_, err := ParseDevice("GPU0")
	assert.ErrorContains(t, err, "not a device's name")
}
