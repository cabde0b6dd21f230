package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func readArchive(t *testing.T, path string) tf.Tensors {
	t.Helper()
	data := read(t, path)
	arrays, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return arrays
}

func runToArchive(t *testing.T, stdin string, args ...string) tf.Tensors {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.npz")
	assert.Empty(t, succeed(t, stdin, append([]string{"run", "-o", path}, args...)...))
	return readArchive(t, path)
}

func assertClose(t *testing.T, want, got *tensor.Tensor, delta float64) {
	t.Helper()
	require.Equal(t, want.DType(), got.DType())
	require.Equal(t, want.Shape(), got.Shape())
	var values [2][]float64
	for i, each := range []*tensor.Tensor{want, got} {
		wide, err := tensor.Cast(each, tensor.Float64)
		require.NoError(t, err)
		values[i], err = tensor.Values[float64](wide)
		require.NoError(t, err)
	}
	assert.InDeltaSlice(t, values[0], values[1], delta)
}

func TestBothJSONFormsKeepInt64BytesAndNonFiniteNumbers(t *testing.T) {
	for request, want := range map[string]string{
		`{"inputs": {"ids": [9007199254740992, 1], "raw": [{"b64": "/wA="}, "é"], "x": [NaN, Infinity]}}`: `{"outputs":{"next":[9007199254740993,2],"raw":[{"b64":"/wA="},"é"],"y":[NaN,-Infinity]}}`,
		"\ufeff{\r\n" + `"instances": [{"ids": 1, "raw": "a", "x": 0.1}]}` + "\r\n":                       `{"predictions":[{"next":2,"raw":"a","y":-0.1}]}`,
	} {
		assert.Equal(t, want+"\n", succeed(t, "", "run", model, "--json", tempFile(t, "request", []byte(request))))
	}
}

func TestTheFlagOverridesTheRequestsSignature(t *testing.T) {
	const request = `{"signature_name": "lookup", "inputs": ["bridge", "go"]}`
	assert.JSONEq(t, `{"outputs":[2,0]}`, succeed(t, request, "run", models+"text", "--json", "-"))
	assert.JSONEq(t, `{"outputs":["go","bridge"]}`, succeed(t, request, "run", models+"text", "--json", "-", "-s", "reverse"))
}

func TestTheQuickstartGivesPythonsAnswer(t *testing.T) {
	request, err := exec.Command("bash", "-c", ". ../../scripts/lib.sh && mlp_request").Output()
	require.NoError(t, err)
	want, err := npy.Read(bytes.NewReader(read(t, "testdata/quickstart.npy")))
	require.NoError(t, err)
	assertClose(t, want, runToArchive(t, string(request), models+"mlp", "--json", "-")["output_0"], 1e-5)
}

func TestHalfPlusTwoGivesItsKnownAnswer(t *testing.T) {
	const sample = "../../../shared/samples/half_plus_two"
	if _, err := os.Stat(sample); err != nil {
		t.Skip("TensorFlow Serving's sample model is not beside this checkout")
	}
	assert.JSONEq(t, `{"predictions":[[2.5],[4.5]]}`, succeed(t, `{"instances":[[1],[5]]}`, "run", sample, "--json", "-"))
}

func TestFilesAndJSONFeedOneCall(t *testing.T) {
	out := runToArchive(t, `{"inputs": {"raw": ["a"]}}`, model, "--json", "-", "-i", "ids=testdata/ids.pb", "-i", "x=testdata/float64.npy")
	assert.True(t, tensor.Equal(tensor.Vector([]int64{1<<53 + 1, 1, -6}), out["next"]), out["next"])
	assert.True(t, tensor.Equal(tensor.Vector([]float32{-1, float32(math.Inf(-1)), -3}), out["y"]), out["y"])
	assert.True(t, tensor.Equal(tensor.Vector([]string{"a"}), out["raw"]), out["raw"])
}

func TestAnArchiveFeedsItsArraysByName(t *testing.T) {
	var archive bytes.Buffer
	require.NoError(t, npy.WriteArchive(&archive, tf.Tensors{
		"ids": tensor.Vector([]int32{1}), "raw": tensor.Vector([]string{"a"}), "x": tensor.Vector([]float32{2}),
	}))
	assert.JSONEq(t, `{"outputs":{"next":[2],"y":[-2]}}`,
		succeed(t, "", "run", model, "-i", tempFile(t, "in.npz", archive.Bytes()), "--fetch", "next", "--fetch", "y"))
}

func TestAPathMayHoldAnEqualsSign(t *testing.T) {
	path := tempFile(t, "day=1.npy", read(t, "testdata/float64.npy"))
	for _, arg := range []string{path, "x=" + path} {
		assert.Equal(t, `{"outputs":{"y":[2.5,Infinity,3.5]}}`+"\n", succeed(t, "", "run", models+"affine", "-i", arg))
	}
}

func TestALinkToAFileThatIsNotThereYetIsKept(t *testing.T) {
	folder := t.TempDir()
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		return err
	}
	for link, target := range map[string]string{"latest": "today", "today": "result", "loop": "loop"} {
		require.NoError(t, os.Symlink(target, filepath.Join(folder, link)))
	}
	require.NoError(t, writeWhole(filepath.Join(folder, "latest"), write))
	assert.Equal(t, "new", string(read(t, filepath.Join(folder, "result"))))
	assert.ErrorIs(t, writeWhole(filepath.Join(folder, "loop"), write), syscall.ELOOP)
}

func TestDamagedFilesAreRefused(t *testing.T) {
	photo, array := read(t, "testdata/rgb.png"), read(t, "testdata/float64.npy")
	vast := bytes.Clone(photo)
	copy(vast[16:], "\x00\x01\x00\x00\x00\x01\x00\x00") // the width and height in IHDR, then its checksum
	binary.BigEndian.PutUint32(vast[29:], crc32.ChecksumIEEE(vast[12:29]))
	for want, data := range map[string][]byte{
		"is empty": {}, "PNG: ": photo[:60], "65536 by 65536": vast, "EOF": array[:len(array)-1], "goes on": bytes.Repeat(array, 2),
	} {
		r := invoke("", "run", model, "-s", "batch", "-i", "x="+tempFile(t, "file", data))
		assert.Equal(t, exitBadInput, r.code, want)
		assert.Contains(t, r.stderr, want)
	}
}

func TestAMapGoesInAndOutAsATensorProto(t *testing.T) {
	const request = `{"inputs": {"key": "a"}}`
	args := []string{"run", models + "maps", "-i", "m=testdata/map.pb", "--json", "-"}
	assert.Contains(t, invoke(request, args...).stderr, "--fetch NAME --output FILE.pb")

	path := filepath.Join(t.TempDir(), "out.pb")
	succeed(t, request, append(args, "--fetch", "map", "-o", path)...)
	assert.Regexp(t, `"doubled" +float32 +\[2\] +\[2 NaN\]`, succeed(t, "", "inspect", path))
}

func TestAnOutputFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	path := tempFile(t, "out", []byte("old"))
	partly := func(then func() error) func(io.Writer) error {
		return func(w io.Writer) error {
			_, err := io.WriteString(w, strings.Repeat("new", 1<<16))
			return errors.Join(err, then())
		}
	}
	require.ErrorIs(t, writeWhole(path, partly(func() error { return syscall.ENOSPC })), syscall.ENOSPC)
	assert.Equal(t, "old", string(read(t, path)))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, writeWhole(link, partly(func() error { return nil })))
	assert.Len(t, read(t, path), 3<<16)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestALogFileBehindDevStdoutIsAddedTo(t *testing.T) {
	path := tempFile(t, "log", []byte("earlier\n"))
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer log.Close()
	cmd := process(t, `{"inputs":[2]}`, "run", models+"affine", "--json", "-", "-o", "/dev/stdout")
	cmd.Stdout = log
	require.NoError(t, cmd.Run())
	assert.Equal(t, "earlier\n"+`{"outputs":[3.0]}`+"\n", string(read(t, path)))
}

func TestAPipeIsWrittenAndNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer pipe.Close()
	succeed(t, `{"inputs":[2]}`, "run", models+"affine", "--json", "-", "-o", path)
	got, err := io.ReadAll(pipe)
	require.NoError(t, err)
	assert.JSONEq(t, `{"outputs":[3]}`, string(got))
}
