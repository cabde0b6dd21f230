package ops_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func run(t *testing.T, b *tf.Builder, y tf.Output) string {
	graph, err := b.Build()
	require.NoError(t, err)
	session, err := tf.NewSession(graph)
	require.NoError(t, err)
	defer session.Close()
	out, err := session.Run(t.Context(), nil, []string{y.Name()})
	require.NoError(t, err)
	return out[y.Name()].String()
}

func TestAMistakeNamesTheCallersLine(t *testing.T) {
	b := tf.NewBuilder()
	_, _, line, _ := runtime.Caller(0)
	ops.AddV2(b, int32(1), "text")
	ops.Split(b, 0, []int32{1, 2, 3}, 2)
	ops.PyFunc(b, nil, "token", nil)
	ops.Const(b, struct{}{})
	_, err := b.Build()
	for i := range 4 {
		assert.ErrorContains(t, err, fmt.Sprintf("ops_test.go:%d: ", line+1+i))
	}
}

func TestRenamedArgumentsReachTheRegistrysOwn(t *testing.T) {
	b := tf.NewBuilder()
	squeezed := ops.Squeeze(b, [][][]int32{{{1}, {2}}}, ops.SqueezeAxis([]int64{2}))
	assert.Equal(t, "int32[1,1] [[3]]", run(t, b, ops.Sum(b, squeezed, 1, ops.SumKeepDims(true))))
}

func TestAFailedOpStillReturnsItsList(t *testing.T) {
	b := tf.NewBuilder()
	assert.Len(t, ops.Split(b, 0, []int32{1, 2, 3}, 2), 2)
	assert.Len(t, ops.IdentityN(b, []any{1, struct{}{}}), 2)
	assert.Empty(t, ops.Split(b, 0, []int32{1, 2, 3}, -1))
	assert.Empty(t, ops.Split(b, 0, []int32{1, 2, 3}, math.MaxInt64))
	assert.Empty(t, ops.IdentityN(b, "no list"))
	assert.Len(t, ops.Unpack(nil, 1, 2), 2)
	_, err := b.Build()
	assert.ErrorContains(t, err, "evenly divisible")
}

func TestAListsLengthMayComeFromADefault(t *testing.T) {
	b := tf.NewBuilder()
	text := b.Placeholder("", tensor.String, nil)
	sparse, _, _, dense, _, _, _, lists, _ := ops.ParseSequenceExample(b, text, text, nil, nil, nil, nil, nil, []string{"a"},
		ops.ParseSequenceExampleNfeatureListDense(1),
		ops.ParseSequenceExampleFeatureListDenseTypes([]tensor.DType{tensor.Int64}),
		ops.ParseSequenceExampleFeatureListDenseShapes([]tensor.Shape{{}}))
	assert.Empty(t, sparse)
	assert.Empty(t, dense)
	require.Len(t, lists, 1)
	assert.Equal(t, tensor.Int64, lists[0].Spec().DType)
}

func TestFunctionsAreAttributesAndNilIsAnEmptyList(t *testing.T) {
	b := tf.NewBuilder()
	returning := func(name string, value int32) string {
		return b.Function(name, func(f *tf.Builder) (args, results []tf.Output) { return nil, []tf.Output{ops.Const(f, value)} })
	}
	chosen := ops.If(b, false, nil, []tensor.DType{tensor.Int32}, returning("yes", 1), returning("no", 2), ops.IfAttr{})
	assert.Equal(t, "int32[] 2", run(t, b, chosen[0]))
}

func TestAnOpWithoutOutputsCanBeWaitedFor(t *testing.T) {
	b := tf.NewBuilder()
	v := b.Variable("v", int32(40))
	added := ops.AssignAddVariableOp(b.After(b.InitVariables()), v, int32(2))
	assert.Equal(t, "int32[] 42", run(t, b, ops.Identity(b.After(added), v)))
}
