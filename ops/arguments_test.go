package ops

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// listLength is the length of the lists that the tests make, where any will do.
const listLength = 2

// specials are the attributes, inputs and shapes of inputs that some ops' shape
// functions demand beyond their definitions. The first whose pattern
// matches "Op.name" counts.
var specials = []struct {
	pattern *regexp.Regexp
	value   any
}{
	{exactly(`.*(3D|Volume).*\.(strides|ksizes?)`), []int64{1, 1, 1, 1, 1}},
	{exactly(`.*\.(strides|ksizes?|rates)`), []int64{1, 1, 1, 1}},
	{exactly(`.*Einsum\.equation`), "ab,bc->ac"},
	{exactly(`StringFormat\.template`), "%s %s"},
	{exactly(`RaggedTensorToTensor\.row_partition_types`), []string{"ROW_SPLITS", "ROW_SPLITS"}},
	{exactly(`ParseSequenceExample\.Ncontext_dense`), int64(listLength)},
	{exactly(`.*TPUEmbedding.*Parameters\.(table|shard)_id`), int64(0)},
	{exactly(`.*TPUEmbedding.*\.config`), embeddingConfig},
	{exactly(`TPUPartitioned.*V2\.partition_dims`), []int64{listLength}},
	{exactly(`.*ND\.block_shape|Sparse(MatrixZeros|TensorToCSRSparseMatrix)\.dense_shape`), tensor.Shape{2}},
	{exactly(`ApproxTopK\.input|.*ToCSRSparseMatrix\.(dense_input|indices)|SparseMatrixMatMul\.b`), tensor.Shape{2, 2}},
	{exactly(`Fused.*PadConv2D\.paddings`), tensor.Shape{4, 2}},
	{exactly(`ParallelConcat\.values`), tensor.Shape{1}},
	{exactly(`Fused.*PadConv2D\.(input|filter)`), tensor.Shape{1, 2, 2, 1}},
	{exactly(`OutfeedDequeueTupleV2\.device_ordinal|CSRSparseMatrixComponents\.index|SparseMatrix(Mul\.b|Add\.(alpha|beta))`), tensor.Shape{}},
	{exactly(`SparseMatrixSparseCholesky\.permutation`), tensor.Shape{2}},
	{exactly(`(CSR)?SparseMatrix.*\.(.*sparse_matrix|sparse_input|a|b|input|logits|.*softmax)`), func(b *tf.Builder) tf.Output {
		return DenseToCSRSparseMatrix(b, [][]float32{{1, 0}, {0, 1}}, [][]int64{{0, 0}, {1, 1}})
	}},
	{exactly(`ResourceCountUpTo\.resource`), func(b *tf.Builder) tf.Output { return b.Variable("count", int32(0)).Handle() }},
}

// embeddingConfig is a TPUEmbeddingConfiguration for inference on one core, with
// two tables of one number and a feature for each.
const embeddingConfig = "\x0a\x0b\x0a\x01a\x10\x01\x18\x01\x2a\x02\x22\x00" + "\x0a\x0b\x0a\x01b\x10\x01\x18\x01\x2a\x02\x22\x00" +
	"\x10\x01\x18\x01\x20\x01\x28\x01" + "\x52\x04\x10\x00\x18\x01" + "\x52\x04\x10\x01\x18\x01"

func exactly(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }

func (c *call) special(name string) any {
	for _, s := range specials {
		if s.pattern.MatchString(c.def.Name + "." + name) {
			return s.value
		}
	}
	return nil
}

// valueFor returns a value that an attribute allows: its default, if that is of use.
func (c *call) valueFor(attr *tfpb.OpDef_AttrDef) any {
	if value := c.special(attr.Name); value != nil {
		return value
	}
	byDefault, allowed := attr.GetDefaultValue(), attr.GetAllowedValues().GetList()
	dtype := tensor.Float32
	if types := allowed.GetType(); len(types) > 0 && !slices.Contains(types, int32(dtype)) {
		dtype = tensor.DType(types[0])
	}
	n := max(listLength, int(attr.Minimum))
	switch attr.Type {
	case "int":
		if byDefault != nil && !c.isLength(attr.Name) {
			return byDefault.GetI()
		}
		return int64(n)
	case "float":
		return byDefault.GetF()
	case "bool":
		return byDefault.GetB()
	case "string":
		if byDefault == nil && allowed != nil {
			return string(allowed.S[0])
		}
		return string(byDefault.GetS())
	case "type":
		if byDefault.GetType() != 0 {
			return tensor.DType(byDefault.GetType())
		}
		return dtype
	case "shape":
		return tensor.Shape{2}
	case "tensor":
		return tensor.Scalar[float32](1)
	case "func":
		return c.function(attr.Name)
	case "list(func)":
		return []string{c.function(attr.Name)}
	case "list(type)":
		return slices.Repeat([]tensor.DType{dtype}, n)
	case "list(shape)":
		return slices.Repeat([]tensor.Shape{{2}}, n)
	case "list(int)":
		return append([]int64{}, orRepeated(byDefault, byDefault.GetList().GetI(), 1, n)...)
	case "list(float)":
		return orRepeated(byDefault, byDefault.GetList().GetF(), 1, n)
	case "list(bool)":
		return orRepeated(byDefault, byDefault.GetList().GetB(), true, n)
	}
	return orRepeated(byDefault, []string{}, "a", n)
}

func orRepeated[T any](byDefault *tfpb.AttrValue, defaults []T, element T, n int) []T {
	if byDefault != nil {
		return defaults
	}
	return slices.Repeat([]T{element}, n)
}

func (c *call) isLength(attr string) bool {
	return slices.ContainsFunc(slices.Concat(c.def.InputArg, c.def.OutputArg), func(arg *tfpb.OpDef_ArgDef) bool { return arg.NumberAttr == attr })
}

// function adds one that returns its two arguments.
func (c *call) function(attr string) string {
	return c.b.Function("for_"+strings.ToLower(attr), func(f *tf.Builder) (args, results []tf.Output) {
		for range listLength {
			args = append(args, f.Placeholder("", tensor.Float32, nil))
		}
		return args, args
	})
}
