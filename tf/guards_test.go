package tf_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

var oneFloat32 = []tensor.DType{tensor.Float32}

// splitter is a function whose second argument must be a vector.
func splitter(b *tf.Builder) string {
	return b.Function("split", func(f *tf.Builder) (args, results []tf.Output) {
		x, sizes := f.Placeholder("x", tensor.Float32, nil), f.Placeholder("sizes", tensor.Int64, nil)
		return []tf.Output{x, sizes}, []tf.Output{f.Named("inner").Op("SplitV", tf.Attrs{"num_split": 1}, x, sizes, int32(0))}
	})
}

// guardedGraph is sound, and one change away from each kind of crash.
func guardedGraph(t *testing.T) *tfpb.GraphDef {
	b := tf.NewBuilder()
	x := b.Named("x").Const([]float32{1, 2})
	b.Named("y").Op("SplitV", tf.Attrs{"num_split": 1}, x, b.Op("Identity", nil, b.Named("sizes").Const([]int64{2})), int32(0))
	b.Named("call").Op("PartitionedCall", tf.Attrs{"f": splitter(b), "Tout": oneFloat32}, []tf.Output{x, b.Named("argument").Const([]int64{2})})
	b.Named("gather").Op("GatherV2", tf.Attrs{"batch_dims": 1}, [][]float32{{1, 2}}, []int64{1}, 1)
	b.Named("variant").Const(tensor.Scalar(tensor.VariantData{}))
	g := builtGraph(t, b)
	s := sessionOn(t, g)
	require.Equal(t, []float32{1, 2}, fetchAs[float32](t, s, nil, "call"))
	require.Equal(t, []float32{2}, fetchAs[float32](t, s, nil, "gather"))

	var written bytes.Buffer
	_, err := g.WriteTo(&written)
	require.NoError(t, err)
	def := new(tfpb.GraphDef)
	require.NoError(t, proto.Unmarshal(written.Bytes(), def))
	return def
}

func TestGraphThatWouldCrashTensorFlowIsRefusedAsAGraphAndAsAModel(t *testing.T) {
	marshal := func(m proto.Message) []byte {
		serialized, err := proto.Marshal(m)
		require.NoError(t, err)
		return serialized
	}
	constant := func(value *tensor.Tensor) *tfpb.AttrValue {
		serialized, err := tensor.MarshalProto(value)
		require.NoError(t, err)
		return &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: serialized}}
	}
	integer := func(i int64) *tfpb.AttrValue { return &tfpb.AttrValue{Value: &tfpb.AttrValue_I{I: i}} }
	type nodes = map[string]*tfpb.NodeDef
	sound, dir := guardedGraph(t), t.TempDir()
	for want, damage := range map[string]func(nodes){
		`"y": SplitV: input "size_splits"`:       func(n nodes) { n["sizes"].Attr["value"] = constant(tensor.Scalar[int64](2)) },
		`"inner_0": SplitV: input "size_splits"`: func(n nodes) { n["argument"].Attr["value"] = constant(tensor.Scalar[int64](2)) },
		`GatherV2: input "indices"`:              func(n nodes) { n["gather"].Attr["batch_dims"] = integer(9) },
		"2000000000 tensors":                     func(n nodes) { n["y"].Attr["num_split"] = integer(2_000_000_000) },
		"can crash":                              func(n nodes) { n["inner_0"].Op = "InfeedDequeueTuple" },
		"calls itself":                           func(n nodes) { n["inner_0"].Op = "split" },
		"variant: check": func(n nodes) {
			n["variant"].Attr["value"] = constant(tensor.Scalar(tensor.VariantData{TypeName: "tensorflow::TensorList"}))
		},
	} {
		def, byName := proto.CloneOf(sound), nodes{}
		for _, node := range append(def.Library.Function[0].NodeDef, def.Node...) {
			byName[node.Name] = node
		}
		damage(byName)
		_, err := tf.ImportGraph(marshal(def))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "no operations")

		model := marshal(&tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{{GraphDef: marshal(def)}}})
		require.NoError(t, os.WriteFile(filepath.Join(dir, "saved_model.pb"), model, 0o600))
		_, err = tf.LoadSavedModel(dir)
		require.ErrorContains(t, err, want)
	}
}

func TestBuilderRefusesCallsThatWouldCrashTensorFlow(t *testing.T) {
	b := tf.NewBuilder()
	b.Op("PartitionedCall", tf.Attrs{"f": splitter(b), "Tout": oneFloat32}, []any{[]float32{1, 2}, 2})
	_, err := b.Build()
	require.ErrorContains(t, err, "rank")

	b = tf.NewBuilder()
	again := func(b *tf.Builder) tf.Output {
		return b.Op("PartitionedCall", tf.Attrs{"f": "endless", "Tout": oneFloat32}, []tf.Output{})
	}
	b.Function("endless", func(f *tf.Builder) (_, results []tf.Output) { return nil, []tf.Output{again(f)} })
	again(b)
	_, err = b.Build()
	require.ErrorContains(t, err, "calls itself")
}
