package tensor_test

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const protoMapName = " 0a15 74656e736f72666c6f773a3a54656e736f724d6170 "

func protoField(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

// protoOfZeros is a TensorProto with no values.
func protoOfZeros(dt tensor.DType, dims ...int64) []byte {
	return append([]byte{0x08, byte(dt)}, protoField(2, wire.AppendShape(nil, dims))...)
}

// protoOfVariant is a scalar variant in the variant_val form.
func protoOfVariant(tensors ...[]byte) []byte {
	fields := [][]byte{protoField(1, []byte("x"))}
	for _, t := range tensors {
		fields = append(fields, protoField(3, t))
	}
	return append(protoOfZeros(tensor.Variant), protoField(15, fields...)...)
}

func protoOfNest(levels int) []byte {
	nest := protoOfZeros(tensor.Float32)
	for range levels {
		nest = protoOfVariant(nest)
	}
	return nest
}

func TestUnmarshalProtoAgreesWithParseTensor(t *testing.T) {
	for _, c := range codectest.Parsed(t) {
		t.Run(c.Name, func(t *testing.T) {
			got, err := tensor.UnmarshalProto(c.Proto)
			nested, nestedErr := tensor.UnmarshalProto(protoOfVariant(c.Proto))
			if c.Value == nil {
				assert.Error(t, err)
				assert.ErrorContains(t, nestedErr, `tensor 0 of "x"`)
				return
			}
			require.NoError(t, err)
			require.NoError(t, nestedErr)
			codectest.RequireSame(t, c.Value.Build(t), got)
			codectest.RequireSame(t, codectest.Raw("x", "", c.Value.Build(t)), nested)
		})
	}
}

func TestProtoRoundTripKeepsTensorFlowsBytes(t *testing.T) {
	for _, c := range codectest.Written(t) {
		if len(c.Proto) == 0 || c.Name == "long integers" {
			continue
		}
		decoded, err := tensor.UnmarshalProto(c.Proto)
		require.NoError(t, err, c.Name)
		encoded, err := tensor.MarshalProto(decoded)
		require.NoError(t, err, c.Name)
		assert.Equal(t, []byte(c.Proto), encoded, c.Name)
	}
}

func TestUnmarshalProtoReadsBothFormsOfVariantAtBothLevels(t *testing.T) {
	emptyMap := tensor.VariantData{TypeName: wire.MapType}
	inContent, inField := "0815 1200 2218 17"+protoMapName, "0815 1200 7a17"+protoMapName
	for text, want := range map[string]*tensor.Tensor{
		inContent:           tensor.Scalar(emptyMap),
		inField:             tensor.Scalar(emptyMap),
		inField + "7a00":    tensor.Scalar(emptyMap),
		"0815 1200 2201 00": tensor.Scalar(tensor.VariantData{}),
		// The last variant is not repeated.
		"0815 120412020802 7a17" + protoMapName: tensor.Vector([]tensor.VariantData{emptyMap, {}}),
	} {
		got, err := tensor.UnmarshalProto(codectest.Unhex(text))
		require.NoError(t, err, text)
		assert.True(t, tensor.Equal(want, got), text)
		got, err = tensor.UnmarshalProto(protoOfVariant(codectest.Unhex(text)))
		require.NoError(t, err, text)
		assert.True(t, tensor.Equal(codectest.Raw("x", "", want), got), text)
	}
}

func TestUnmarshalProtoSaysWhatIsWrong(t *testing.T) {
	for want, data := range map[string][]byte{
		"no dtype":                    nil,
		"resource handle":             protoOfZeros(tensor.Resource),
		"negative dimension":          protoOfZeros(tensor.Float32, -1),
		"more than 254 dimensions":    protoOfZeros(tensor.Float32, make([]int64, 255)...),
		"not UTF-8":                   codectest.Unhex("0815 1200 7a03 0a01ff"),
		"do not hold a variant[]":     codectest.Unhex("0815 1200 2202 0500"),
		"do not hold a float32[2000]": append(protoOfZeros(tensor.Float32, 2000), protoField(4, []byte{1})...),
	} {
		_, err := tensor.UnmarshalProto(data)
		assert.ErrorContains(t, err, want)
	}
}

func TestUnmarshaledTensorSharesNothingWithItsInput(t *testing.T) {
	want := codectest.Raw("x", "0102", tensor.Scalar("text"), tensor.Vector([]float32{1, 2}),
		tensor.Scalar(strings.Repeat("long", 500)), tensor.Vector(slices.Repeat([]int64{-7}, 5000)))
	data, err := tensor.MarshalProto(want)
	require.NoError(t, err)
	got, err := tensor.UnmarshalProto(data)
	require.NoError(t, err)
	clear(data)
	assert.True(t, tensor.Equal(want, got))

	elements, err := tensor.Values[tensor.VariantData](got)
	require.NoError(t, err)
	large := (*storage.Array)(elements[0].Tensors[3])
	assert.True(t, storage.Aligned(large.Layout().Data, storage.Alignment), "TensorFlow would have to copy it")
}

func TestFewBytesThatAskForTerabytesAllocateAlmostNothing(t *testing.T) {
	for name, data := range map[string][]byte{
		"floats":                     protoOfZeros(tensor.Float32, 1<<20, 1<<20),
		"just over the default":      protoOfZeros(tensor.Float32, 1<<28+1),
		"bytes that overflow":        protoOfZeros(tensor.Complex128, 1<<62),
		"strings":                    protoOfZeros(tensor.String, 1<<40),
		"variants":                   protoOfZeros(tensor.Variant, 1<<30),
		"one string, repeated":       append(protoOfZeros(tensor.String, 1<<24), protoField(8, make([]byte, 1000))...),
		"many tensors that each fit": protoOfVariant(slices.Repeat([][]byte{protoOfZeros(tensor.Float32, 1<<27)}, 2000)...),
		"many small tensors":         protoOfVariant(slices.Repeat([][]byte{protoOfZeros(tensor.Float32, 1<<17)}, 3000)...),
		"deep nest":                  protoOfNest(2000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := tensor.UnmarshalProto(data)
		runtime.ReadMemStats(&after)
		assert.ErrorIs(t, err, tensor.ErrLimit, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), name)
	}
}

func TestLimitsAreExactAndAdjustable(t *testing.T) {
	floats := protoOfZeros(tensor.Float32, 100)
	for _, c := range []struct {
		field       string
		data        []byte
		enough, not tensor.Limits
	}{
		{"MaxBytes", floats, tensor.Limits{MaxBytes: 400}, tensor.Limits{MaxBytes: 399}},
		{"MaxElements", protoOfVariant(floats, floats), tensor.Limits{MaxElements: 201}, tensor.Limits{MaxElements: 200}},
		{"MaxDepth", protoOfNest(2), tensor.Limits{MaxDepth: 2}, tensor.Limits{MaxDepth: 1}},
		{"MaxDepth", protoOfNest(50), tensor.Limits{MaxDepth: 50}, tensor.Limits{}},
	} {
		_, err := c.enough.UnmarshalProto(c.data)
		assert.NoError(t, err)
		_, err = c.not.UnmarshalProto(c.data)
		assert.ErrorIs(t, err, tensor.ErrLimit)
		assert.ErrorContains(t, err, c.field)
	}
	_, err := tensor.Limits{MaxBytes: -1}.UnmarshalProto(floats)
	assert.ErrorContains(t, err, "invalid limits")
}

func TestProtoOfTwoGibibytesIsAnError(t *testing.T) {
	chunk := strings.Repeat("x", 1<<20)
	_, err := tensor.MarshalProto(tensor.Vector(slices.Repeat([]string{chunk}, 2048)))
	assert.ErrorIs(t, err, tensor.ErrLimit)
	_, err = tensor.MarshalProto(codectest.Raw("x", "", slices.Repeat([]*tensor.Tensor{tensor.Scalar(chunk)}, 2048)...))
	assert.ErrorIs(t, err, tensor.ErrLimit)

	size, err := tensor.ProtoSize(tensor.Vector(slices.Repeat([]string{chunk}, 2047)))
	require.NoError(t, err)
	assert.Equal(t, 9+2047*(4+1<<20), size)
}

func TestMarshalProtoWritesATensorOncePerPathToIt(t *testing.T) {
	shared := codectest.Nest(10, 2)
	data, err := tensor.MarshalProto(shared)
	require.NoError(t, err)
	assert.Equal(t, 1<<10, bytes.Count(data, codectest.Unhex("2a04 0000803f")))
	got, err := tensor.UnmarshalProto(data)
	require.NoError(t, err)
	assert.True(t, tensor.Equal(shared, got))
}

func TestAppendProtoUsesTheCallersBuffer(t *testing.T) {
	x := codectest.Nest(2, 3)
	want, err := tensor.MarshalProto(x)
	require.NoError(t, err)
	buf := append(make([]byte, 0, 4+len(want)), "head"...)
	var got []byte
	assert.Zero(t, testing.AllocsPerRun(10, func() { got, _ = tensor.AppendProto(buf, x) }))
	assert.Equal(t, append([]byte("head"), want...), got)

	require.NoError(t, x.Close())
	got, err = tensor.AppendProto(buf, x)
	assert.ErrorIs(t, err, tensor.ErrClosed)
	assert.Equal(t, []byte("head"), got)
}

func TestMarshalProtoWritesAnyTrueByteAsOne(t *testing.T) {
	flags, err := tensor.FromBuffer(tensor.Bool, tensor.Shape{2}, []byte{2, 0}, nil)
	require.NoError(t, err)
	data, err := tensor.MarshalProto(flags)
	require.NoError(t, err)
	assert.Equal(t, codectest.Unhex("080a 120412020802 22020100"), data)
}

func FuzzUnmarshalProto(f *testing.F) {
	for _, c := range slices.Concat(codectest.Parsed(f), codectest.Written(f)) {
		f.Add([]byte(c.Proto))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := tensor.Limits{MaxBytes: 1 << 18}.UnmarshalProto(data)
		if err != nil {
			return
		}
		encoded, err := tensor.MarshalProto(decoded)
		require.NoError(t, err)
		again, err := tensor.UnmarshalProto(encoded)
		require.NoError(t, err)
		require.True(t, tensor.Equal(decoded, again))
	})
}
