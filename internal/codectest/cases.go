package codectest

import (
	"bytes"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

// scripts/make_codec_cases.py writes these.
var (
	//go:embed testdata/written.jsonl
	written []byte
	//go:embed testdata/parsed.jsonl
	parsed []byte
	//go:embed testdata/others.jsonl
	others []byte
)

// Written returns values that TensorFlow built with its ops, with the bytes that
// it wrote for them. Proto is empty for a dtype that it cannot write.
func Written(tb testing.TB) []Case { return ReadCases(tb, written) }

// Parsed returns unusual and malformed bytes, with what TensorFlow parsed them to.
// Value is nil where it refused them.
func Parsed(tb testing.TB) []Case { return ReadCases(tb, parsed) }

// Others returns TensorFlow's bytes for variants that have no Go type, and so no Value.
func Others(tb testing.TB) []Case { return ReadCases(tb, others) }

// ReadCases reads one Case from each line.
func ReadCases(tb testing.TB, lines []byte) (cases []Case) {
	for line := range bytes.Lines(lines) {
		var c Case
		require.NoError(tb, json.Unmarshal(line, &c))
		cases = append(cases, c)
	}
	require.NotEmpty(tb, cases)
	return cases
}

// Case pairs a TensorProto with its meaning.
type Case struct {
	Name  string `json:"name"`
	Proto Hex    `json:"proto"`
	Value *Value `json:"value"`
}

// Value describes a tensor without the codec's help.
type Value struct {
	DType    tensor.DType `json:"dtype"`
	Shape    tensor.Shape `json:"shape"`
	Data     Hex          `json:"data,omitzero"`
	Strings  []Hex        `json:"strings,omitzero"`
	Variants []Variant    `json:"variants,omitzero"`
}

// Variant describes a map, a list or an optional.
type Variant struct {
	Kind    string       `json:"kind"`
	Tensors []*Value     `json:"tensors"`
	DType   tensor.DType `json:"dtype"`
	Shape   tensor.Shape `json:"shape"`
	Max     int          `json:"max"`
}

// Hex is bytes that JSON holds in hexadecimal.
type Hex []byte

// MarshalText implements encoding.TextMarshaler.
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode([]byte{}, text)
	return err
}

// Build makes the tensor through the public API. A nil Value gives nil.
func (v *Value) Build(tb testing.TB) (t *tensor.Tensor) {
	var err error
	switch {
	case v == nil:
	case v.DType == tensor.Variant:
		var elements []variant.Value
		for _, element := range v.Variants {
			elements = append(elements, element.build(tb))
		}
		t, err = variant.EncodeAll(elements, v.Shape)
	case v.DType == tensor.String:
		var texts []string
		for _, text := range v.Strings {
			texts = append(texts, string(text))
		}
		t, err = tensor.FromSlice(texts, v.Shape)
	default:
		t, err = tensor.FromBuffer(v.DType, v.Shape, v.Data, nil)
	}
	require.NoError(tb, err)
	return t
}

func (v Variant) build(tb testing.TB) variant.Value {
	var tensors []*tensor.Tensor
	for _, t := range v.Tensors {
		tensors = append(tensors, t.Build(tb))
	}
	switch v.Kind {
	case "optional":
		return &variant.Optional{Present: len(tensors) > 0, Components: tensors}
	case "list":
		return &variant.List{DType: v.DType, ElementShape: v.Shape, Elements: tensors, Bounded: v.Max >= 0, MaxLen: v.Max}
	}
	m := tensormap.New()
	for i := 0; i < len(tensors); i += 2 {
		require.NoError(tb, m.Insert(tensors[i], tensors[i+1]))
	}
	return m
}

// RequireSame fails unless the tensors are equal but for the order of their maps.
func RequireSame(tb testing.TB, want, got *tensor.Tensor) {
	tb.Helper()
	require.True(tb, tensor.Equal(sorted(tb, want), sorted(tb, got)), "want %v\ngot  %v", want, got)
}

// sorted decodes each variant into its Go type and encodes it again, with every map sorted.
func sorted(tb testing.TB, t *tensor.Tensor) *tensor.Tensor {
	if t.DType() != tensor.Variant {
		return t
	}
	values, err := variant.DecodeAll(t)
	require.NoError(tb, err)
	for i, v := range values {
		if m, ok := v.(*tensormap.Map); ok {
			m.Sort()
		}
		data, err := v.EncodeVariant()
		require.NoError(tb, err)
		for j, nested := range data.Tensors {
			data.Tensors[j] = sorted(tb, nested)
		}
		values[i] = (*variant.Raw)(&data)
	}
	t, err = variant.EncodeAll(values, t.Shape())
	require.NoError(tb, err)
	return t
}
