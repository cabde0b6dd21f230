//go:build python

package tfexample_test

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/tfexample"
)

func TestTensorFlowParsesABatch(t *testing.T) {
	const check = `
import sys, numpy as np, tensorflow as tf
batch = tf.io.parse_tensor(sys.stdin.buffer.read(), tf.string)
want = {
    "age": (tf.int64, [[-3], [], [7]]),
    "blob": (tf.string, [[b"\x00\xff"], [], []]),
    "flag": (tf.int64, [[1], [], []]),
    "ids": (tf.int64, [[0, 300, -2**63, 2**63 - 1], [], []]),
    "long": (tf.string, [[b"x" * 200], [], []]),
    "matrix": (tf.float32, [[1, 2, 3, 4], [], []]),
    "no_floats": (tf.float32, [[], [], []]),
    "no_texts": (tf.string, [[], [], []]),
    "score": (tf.float32, [[float(np.float32(0.1))], [], []]),
    "words": (tf.string, [[b"a", b"", "用户".encode()], [], []]),
}
got = tf.io.parse_example(batch, {name: tf.io.RaggedFeature(dtype) for name, (dtype, _) in want.items()})
for name, (_, rows) in want.items():
    assert got[name].to_list() == rows, (name, got[name])
`
	python := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), "-c", check)
	python.Stdin = bytes.NewReader(must(tensor.MarshalProto(must(tfexample.Batch(everyKind(), nil, tfexample.Features{"age": 7})))))
	out, err := python.CombinedOutput()
	require.NoError(t, err, "TENSORBRIDGE_PYTHON must name a Python with TensorFlow\n%s", out)
}
