package codectest

import (
	"encoding/hex"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Harmful is a variant that must not be fed, and a part of the error that says why.
type Harmful struct {
	Name   string
	Tensor *tensor.Tensor
	Why    string
}

// Unhex decodes hexadecimal that may have spaces in it.
func Unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

// Raw returns a scalar variant that nothing has checked. Its metadata is in hexadecimal.
func Raw(typeName, metadata string, tensors ...*tensor.Tensor) *tensor.Tensor {
	return tensor.Scalar(tensor.VariantData{TypeName: typeName, Metadata: Unhex(metadata), Tensors: tensors})
}

// Nest returns levels maps, each with the next as the value of each of its keys.
func Nest(levels, keys int) *tensor.Tensor {
	inner := tensor.Vector([]float32{1})
	for range levels {
		var tensors []*tensor.Tensor
		for key := range keys {
			tensors = append(tensors, tensor.Scalar(int32(key)), inner)
		}
		inner = Raw(wire.MapType, "", tensors...)
	}
	return inner
}

// HarmfulVariants returns variants that crash TensorFlow's decoders or kernels,
// that it silently shortens, or that cannot be written at all.
func HarmfulVariants() []Harmful {
	const noMax = " ffffffffffffffffff01 "
	one, pair, unknown := tensor.Scalar[float32](1), tensor.Vector([]float32{1, 2}), Raw("example::Unknown", "")
	list := func(metadata string, tensors ...*tensor.Tensor) *tensor.Tensor {
		return Raw(wire.ListType, metadata, tensors...)
	}
	ragged := func(tensors ...*tensor.Tensor) *tensor.Tensor { return Raw("RaggedTensorVariant", "", tensors...) }
	i32 := func(values ...int32) *tensor.Tensor { return tensor.Vector(values) }
	i64 := func(values ...int64) *tensor.Tensor { return tensor.Vector(values) }
	matrix := func(metadata string, shape, batches, rows, columns *tensor.Tensor) *tensor.Tensor {
		return Raw("tensorflow::CSRSparseMatrix", metadata, shape, batches, rows, columns, pair)
	}
	const validFloat = "01000000 01000000"

	closed := tensor.Scalar[float32](1)
	_ = closed.Close() // Go memory has no release to fail
	inside := []*tensor.Tensor{one, nil}
	cycle := Raw(wire.MapType, "", inside...)
	inside[1] = cycle
	hugeDim := " 1207 08808080808020 "

	return []Harmful{
		{"list without metadata", list(""), "cut short"},
		{"list cut after its dtype", list("00 01"), "cut short"},
		{"list that claims 2^62 unset slots", list("808080808080808040 01 05"), "cut short"},
		{"list with an unset slot out of range", list("01 05 01 05", one), "out of range"},
		{"list with unset slots out of order", list("02 01 00 01 05", one), "out of order"},
		{"list with one slot unset twice", list("02 00 00 01 05", one), "out of order"},
		{"list element of another dtype", list("00 09"+noMax, one), "list of int64 is float32"},
		{"list element of another shape", list("00 01"+noMax+"12020808", pair), "does not match [8]"},
		{"list element of another rank", list("00 01"+noMax, pair), "does not match []"},
		{"list of no dtype", list("00 00" + noMax), "DType"},
		{"list of an unknown dtype", list("00 63" + noMax), "DType"},
		{"list with a dimension of -2", list("00 01" + noMax + "120b 08feffffffffffffffff01"), "element shape"},
		{"list whose element shape overflows", list("00 01" + noMax + hugeDim + hugeDim), "element shape"},
		{"list whose stack overflows", list("02 00 01 01" + noMax + "120a 08808080808080808040"), "element shape"},
		{"list of rank 254", list("01 00 01" + noMax + strings.Repeat("12020801", 254)), "element shape"},
		{"list of rank 255", list("00 01" + noMax + strings.Repeat("12020801", 255)), "254 dimensions"},
		{"list with dimensions and an unknown rank", list("00 01" + noMax + "12020801 1801"), "unknown rank"},
		{"list with a malformed shape", list("00 01" + noMax + "1205"), "malformed"},
		{"unknown type in a list", list("00 15"+noMax, unknown), "drops it silently"},
		{"unknown type in an optional", Raw(wire.OptionalType, "01", unknown), "drops it silently"},
		{"unknown type in a map in a list", list("00 15"+noMax, Raw(wire.MapType, "", one, unknown)), "drops it silently"},
		{"optional without metadata", Raw(wire.OptionalType, ""), "one byte"},
		{"absent optional with components", Raw(wire.OptionalType, "00", one), "not present"},
		{"odd map", Raw(wire.MapType, "", one), "odd number"},
		{"map with metadata", Raw(wire.MapType, "01"), "metadata"},
		{"variant key", Raw(wire.MapType, "", Raw(wire.MapType, ""), one), "cannot be a key"},
		{"bad list in a map", Raw(wire.MapType, "", one, list("")), "cut short"},
		{"bad list in an unknown type", Raw("example::Unknown", "", list("")), "cut short"},
		{"bad list in a vector", tensor.Vector([]tensor.VariantData{{}, {TypeName: wire.ListType}}), "element 1"},
		{"no type name, but metadata", Raw("", "01"), "metadata"},
		{"type name that is not UTF-8", Raw("\xff", ""), "UTF-8"},
		{"int of the wrong size", Raw("int", "01"), "should have 4"},
		{"wrapped tensor without one", Raw("tensorflow::Tensor", ""), "should have 0 and 1"},
		{"wrapped tensor of an unknown type", Raw("tensorflow::Tensor", "", unknown), "drops it silently"},
		{"dataset", Raw("tensorflow::DatasetVariantWrapper", ""), "internal state"},
		{"wrapped dataset", Raw("tensorflow::data::WrappedDatasetVariant", ""), "internal state"},
		{"iterator state", Raw("tensorflow::Iterator", ""), "internal state"},
		{"compressed element", Raw("tensorflow.data.CompressedElement", ""), "internal state"},
		{"ragged without values", ragged(), "should have 0 and 1"},
		{"ragged with scalar values", ragged(i64(0, 1), one), "scalar"},
		{"ragged with empty splits", ragged(i64(), pair), "rise from 0 to 2"},
		{"ragged with splits past its values", ragged(i64(0, 1<<30), pair), "rise from 0 to 2"},
		{"ragged with falling splits", ragged(i64(0, 5, 2), pair), "rise from 0 to 2"},
		{"ragged with splits of two dtypes", ragged(i32(0, 1), i64(0, 2), pair), "vector of int32"},
		{"sparse matrix marked invalid", matrix("00000000 01000000", i64(2, 2), i32(), i32(), i32()), "valid matrix"},
		{"sparse matrix with a column out of range", matrix(validFloat, i64(2, 2), i32(0, 2), i32(0, 1, 2), i32(0, 1<<30)), "outside"},
		{"sparse matrix with a row out of range", matrix(validFloat, i64(2, 2), i32(0, 2), i32(0, 1<<30, 2), i32(0, 1)), "row pointers"},
		{"sparse matrix with a batch out of range", matrix(validFloat, i64(2, 2), i32(1<<30, 2), i32(0, 1, 2), i32(0, 1)), "batch pointers"},
		{"sparse matrix of negative size", matrix(validFloat, i64(2, -2), i32(0, 2), i32(0, 1, 2), i32(0, 1)), "dense shape"},
		{"nil tensor inside", Raw(wire.MapType, "", one, nil), "nil tensor"},
		{"closed tensor inside", Raw(wire.MapType, "", one, closed), "after Close"},
		{"50 levels", Nest(50, 1), "49 deep"},
		{"100,000 levels", Nest(100_000, 1), "49 deep"},
		{"cycle", cycle, "contain themselves"},
		{"2^45 paths to one tensor", Nest(45, 2), "2 GiB"},
	}
}
