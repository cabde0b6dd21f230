//go:build python

package npy_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

func TestNumPyLoadsOurArchivesAndAppendedFiles(t *testing.T) {
	archive := create(t, "all.npz")
	arrays := must(readArchive(must(os.ReadFile("testdata/forms.npz"))))
	arrays["用户/x:0"] = tensor.Scalar(int32(7))
	require.NoError(t, npy.WriteArchive(archive, arrays))
	a, words := newAppender(t, tensor.String, tensor.Shape{2})
	require.NoError(t, a.Append(must(tensor.Of([][]string{{"a", ""}}))))
	require.NoError(t, a.Append(must(tensor.Of([][]string{{"longer", "é"}}))))

	const check = `
import sys, numpy as np
ours, plain = np.load(sys.argv[1]), np.load("testdata/plain.npz")
for name in plain:
    np.testing.assert_array_equal(ours[name], plain[name], strict=True)
assert ours["用户/x:0"] == 7
assert np.load(sys.argv[2], mmap_mode="r").tolist() == [[b"a", b""], [b"longer", "é".encode()]]
`
	out, err := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), "-c", check, archive.Name(), words).CombinedOutput()
	require.NoError(t, err, "TENSORBRIDGE_PYTHON must name a Python with NumPy\n%s", out)
}
