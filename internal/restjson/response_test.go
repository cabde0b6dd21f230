package restjson

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestValuesAreWrittenExactly(t *testing.T) {
	for want, value := range map[string]any{
		`[-9223372036854775808,9007199254740993]`: []int64{math.MinInt64, 1<<53 + 1},
		`18446744073709551615`:                    uint64(math.MaxUint64),
		`[[-1,2],[3,-4]]`:                         [][]int8{{-1, 2}, {3, -4}},
		`[false,true]`:                            []bool{false, true},
		`[0.1,3.0,1e-07,3.4028235e+38]`:           []float32{0.1, 3, 1e-7, math.MaxFloat32},
		`[NaN,Infinity,-Infinity,-0.0]`:           []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)},
		`[1.0,65504.0]`:                           []tensor.F16{0x3c00, 0x7bff},
		`[[],[]]`:                                 [2][0]float32{},
		`["张\"\\\n",{"b64":"/w=="}]`:              []string{"张\"\\\n", "\xff"},
		`"\u001b[2J\u009b\u202e\udb40\udc01"`:     "\x1b[2J\u009b\u202e\U000e0001",
	} {
		got, err := AppendResponse(nil, Named, tensors{"y": of(t, value)})
		require.NoError(t, err)
		assert.Equal(t, `{"outputs":{"y":`+want+`}}`, string(got))
	}
}

func TestTheResponseFollowsTheFormOfTheRequest(t *testing.T) {
	one := tensors{"y": of(t, [][]int32{{1, 2}, {3, 4}})}
	two := tensors{"y": one["y"], "id_bytes": of(t, []string{"a", "b"})}
	for _, c := range []struct {
		form    Form
		outputs tensors
		want    string
	}{
		{Unnamed, one, `{"outputs":[[1,2],[3,4]]}`},
		{Unnamed, two, `{"outputs":{"id_bytes":[{"b64":"YQ=="},{"b64":"Yg=="}],"y":[[1,2],[3,4]]}}`},
		{Instances, one, `{"predictions":[[1,2],[3,4]]}`},
		{Instances, two, `{"predictions":[{"id_bytes":{"b64":"YQ=="},"y":[1,2]},{"id_bytes":{"b64":"Yg=="},"y":[3,4]}]}`},
	} {
		got, err := AppendResponse(nil, c.form, c.outputs)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(got))
	}
}

func TestOutputsThatJSONCannotHoldAreRefused(t *testing.T) {
	_, err := AppendResponse(nil, Instances, tensors{"a": of(t, []int32{1}), "b": of(t, []int32{1, 2})})
	assert.ErrorContains(t, err, "same first dimension")
	_, err = AppendResponse(nil, Instances, tensors{"a": of(t, int32(1))})
	assert.ErrorContains(t, err, "same first dimension")
	_, err = AppendResponse(nil, Named, tensors{"a": of(t, complex64(1))})
	assert.ErrorIs(t, err, ErrDType)

	for _, shape := range []tensor.Shape{{1 << 40, 0}, {1 << 24, 1, 1, 1, 0}} {
		vast, err := tensor.Zeros(tensor.Float32, shape)
		require.NoError(t, err)
		_, err = AppendTensor(nil, vast)
		assert.ErrorContains(t, err, "empty lists")
	}
}

func TestAppendTensorWritesStrictJSON(t *testing.T) {
	got, err := AppendTensor(nil, of(t, []float64{math.NaN(), math.Inf(-1)}))
	require.NoError(t, err)
	assert.JSONEq(t, `["NaN","-Infinity"]`, string(got))
}
