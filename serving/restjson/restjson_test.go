package restjson_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/serving/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestExtraNamesAreIgnoredAndASingleOutputLosesItsName(t *testing.T) {
	const text = `{"id": 7, "signature_name": "s", "inputs": {"x": [9007199254740993], "other": "a"}}`
	req, err := restjson.Read(strings.NewReader(text), int64(len(text)))
	require.NoError(t, err)
	assert.Equal(t, "s", req.Signature)
	in, err := req.Tensors([]tf.Spec{{Name: "x", DType: tensor.Int64}})
	require.NoError(t, err)
	body, err := req.AppendResponse(nil, in)
	require.NoError(t, err)
	assert.Equal(t, `{"outputs":[9007199254740993]}`, string(body))

	_, err = restjson.Read(strings.NewReader(text), int64(len(text)-1))
	assert.ErrorIs(t, err, restjson.ErrTooLarge)
}
