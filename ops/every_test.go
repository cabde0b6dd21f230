package ops

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// registry returns the loaded library's public ops, and whether it is the
// version that the functions were generated from.
func registry(t *testing.T) (defs map[string]*tfpb.OpDef, current bool) {
	library, err := tf.Library()
	require.NoError(t, err)
	list := new(tfpb.OpList)
	require.NoError(t, proto.Unmarshal(cbridge.RegisteredOps(), list))
	defs = map[string]*tfpb.OpDef{}
	for _, def := range list.Op {
		if !strings.HasPrefix(def.Name, "_") {
			defs[def.Name] = def
		}
	}
	return defs, strings.HasPrefix(library.Version, "2.21.")
}

// refusal returns part of the error for an op that cannot be built, or "".
func refusal(def *tfpb.OpDef) string {
	switch {
	case def.Deprecation != nil:
		return "is not available in GraphDef version"
	case strings.Contains(def.Name, "PyFunc"):
		return "only Python can run it"
	case slices.Contains([]string{"InfeedDequeueTuple", "SplitDedupData", "TPUPartitionedInput", "XlaSparseGradientsStack"}, def.Name),
		strings.HasPrefix(def.Name, "XlaSparseDenseMatmulCustomCombinerOnTcGrad"):
		return "TensorFlow can crash"
	case strings.HasPrefix(def.Name, "Rpc"), strings.HasPrefix(def.Name, "XlaLaunch"), def.Name == "CalibrationStatisticsSaver", def.Name == "DumpTensor":
		return "No shape inference function exists"
	}
	return ""
}

func TestEveryPublicOpHasAFunctionThatBuildsIt(t *testing.T) {
	defs, current := registry(t)
	if !current {
		t.Skip("the arguments are made from TensorFlow 2.21's definitions")
	}
	require.Equal(t, slices.Sorted(maps.Keys(defs)), slices.Sorted(maps.Keys(functions)))
	refused := 0
	for name, def := range defs {
		c := newCall(def)
		results := c.run(functions[name])
		graph, err := c.b.Build()
		if want := refusal(def); want != "" {
			refused++
			assert.ErrorContains(t, err, want, name)
		} else if assert.NoError(t, err, name) {
			c.check(t, graph, results)
		}
	}
	t.Logf("built %d ops; %d are refused", len(defs)-refused, refused)
}

func TestAnOpThatTheLibraryLacksIsAnError(t *testing.T) {
	defs, current := registry(t)
	if current {
		t.Skip("only an older library lacks any")
	}
	lacking := 0
	for name, function := range functions {
		if defs[name] != nil || strings.HasPrefix(name, "XlaSparse") { // some of which are refused anyway
			continue
		}
		lacking++
		b, f := tf.NewBuilder(), reflect.ValueOf(function[0])
		args := []reflect.Value{reflect.ValueOf(b)}
		for i := 1; i < f.Type().NumIn() && (i < f.Type().NumIn()-1 || !f.Type().IsVariadic()); i++ {
			args = append(args, reflect.Zero(f.Type().In(i)))
		}
		f.Call(args)
		_, err := b.Build()
		assert.ErrorContains(t, err, name+": the library has no such op")
	}
	assert.Positive(t, lacking)
}

// call is one use of an op's function, with arguments that suit its definition.
type call struct {
	b      *tf.Builder
	def    *tfpb.OpDef
	attrs  map[string]any // every attribute, inferred ones too
	inputs []string
}

func newCall(def *tfpb.OpDef) *call {
	c := &call{b: tf.NewBuilder(), def: def, attrs: map[string]any{}}
	for _, attr := range def.Attr {
		c.attrs[attr.Name] = c.valueFor(attr)
	}
	return c
}

// run calls the function with every option.
func (c *call) run(function []any) (results []tf.Output) {
	args, inferred := []reflect.Value{reflect.ValueOf(c.b.Named("op"))}, map[string]bool{}
	for _, arg := range c.def.InputArg {
		args = append(args, reflect.ValueOf(c.input(arg)))
		inferred[arg.TypeAttr], inferred[arg.NumberAttr], inferred[arg.TypeListAttr] = true, true, true
	}
	inferred["dtype"] = inferred["dtype"] || c.def.Name == "Const"
	var options []reflect.Value
	for _, attr := range c.def.Attr {
		switch value := reflect.ValueOf(c.attrs[attr.Name]); {
		case inferred[attr.Name]:
		case attr.DefaultValue == nil:
			args = append(args, value)
		default:
			options = append(options, reflect.ValueOf(function[1+len(options)]).Call([]reflect.Value{value})[0])
		}
	}
	for i, result := range reflect.ValueOf(function[0]).Call(append(args, options...)) {
		list, isList := result.Interface().([]tf.Output)
		if !isList {
			list = []tf.Output{result.Interface().(tf.Output)}
		}
		if i < len(c.def.OutputArg) && len(list) != len(c.dtypesOf(c.def.OutputArg[i])) {
			return nil
		}
		results = append(results, list...)
	}
	return results
}

func (c *call) dtypesOf(arg *tfpb.OpDef_ArgDef) []tensor.DType {
	if arg.TypeListAttr != "" {
		return c.attrs[arg.TypeListAttr].([]tensor.DType)
	}
	dtype, _ := c.attrs[arg.TypeAttr].(tensor.DType)
	n, isList := c.attrs[arg.NumberAttr].(int64)
	if !isList {
		n = 1
	}
	return slices.Repeat([]tensor.DType{cmp.Or(dtype, tensor.DType(arg.Type))}, int(n))
}

func (c *call) input(arg *tfpb.OpDef_ArgDef) any {
	list := []tf.Output{}
	for _, dtype := range c.dtypesOf(arg) {
		source := "Placeholder"
		if arg.IsRef {
			source = "VariableV2"
		}
		shape, _ := c.special(arg.Name).(tensor.Shape)
		input := c.b.Op(source, tf.Attrs{"dtype": dtype, "shape": shape})
		if build, ok := c.special(arg.Name).(func(*tf.Builder) tf.Output); ok {
			input = build(c.b)
		}
		list, c.inputs = append(list, input), append(c.inputs, input.Name())
	}
	if arg.NumberAttr == "" && arg.TypeListAttr == "" {
		return list[0]
	}
	return list
}

// check compares the operation in the graph with what the function was given and returned.
func (c *call) check(t *testing.T, graph *tf.Graph, results []tf.Output) {
	op, err := graph.Operation("op")
	require.NoError(t, err, c.def.Name)
	assert.Equal(t, c.def.Name, op.Type)
	assert.Equal(t, fmt.Sprint(c.inputs), fmt.Sprint(op.Inputs), op.Type)
	for name, want := range c.attrs {
		got, err := op.Attr(name)
		assert.NoError(t, err, op.Type)
		assert.Equal(t, fmt.Sprint(want), fmt.Sprint(got), "%s: %s", op.Type, name)
	}
	var want, got []string
	for _, spec := range op.Outputs {
		want = append(want, spec.Name)
	}
	if len(c.def.OutputArg) == 0 {
		want = []string{"op"}
	}
	for _, result := range results {
		got = append(got, result.Name())
	}
	assert.Equal(t, want, got, op.Type)
}
