package npy_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

func create(t testing.TB, name string) *os.File {
	f, err := os.Create(filepath.Join(t.TempDir(), name))
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func newAppender(t *testing.T, dt tensor.DType, rowShape tensor.Shape) (*npy.Appender, string) {
	path := filepath.Join(t.TempDir(), "rows.npy")
	a := must(npy.NewAppender(path, dt, rowShape))
	t.Cleanup(func() { assert.NoError(t, a.Close()) })
	return a, path
}

func reread(path string) *tensor.Tensor {
	return must(npy.Read(bytes.NewReader(must(os.ReadFile(path)))))
}

func TestLargeArraysFollowEachOtherInAFile(t *testing.T) {
	f, counting := create(t, "two.npy"), make([]int32, 2_300_001)
	for i := range counting {
		counting[i] = int32(i)
	}
	arrays := []*tensor.Tensor{tensor.Vector(counting), tensor.Vector(counting[7:])}
	for _, array := range arrays {
		require.NoError(t, npy.Write(f, array))
	}
	must(f.Seek(0, io.SeekStart))
	for _, array := range arrays {
		assert.True(t, tensor.Equal(array, must(npy.Read(f))))
	}
	_, err := npy.Read(f)
	assert.ErrorIs(t, err, io.EOF)

	require.NoError(t, f.Truncate(5_000_000))
	must(f.Seek(0, io.SeekStart))
	_, err = npy.Read(f)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestNothingIsWrittenForWhatNumPyCannotHold(t *testing.T) {
	closed := tensor.Scalar(true)
	require.NoError(t, closed.Close())
	for want, bad := range map[string]*tensor.Tensor{
		"nil tensor":    nil,
		"after Close":   closed,
		"no bfloat16":   tensor.Scalar(tensor.BF16(0)),
		"no variant":    tensor.Scalar(tensor.VariantData{}),
		"ends in a NUL": tensor.Vector([]string{"a", "b\x00"}),
		"at most 64":    must(tensor.Zeros(tensor.Int8, slices.Repeat(tensor.Shape{1}, 65))),
	} {
		var out bytes.Buffer
		assert.ErrorContains(t, npy.Write(&out, bad), want)
		large := must(tensor.Zeros(tensor.Int8, tensor.Shape{1 << 16}))
		assert.ErrorContains(t, npy.WriteArchive(&out, map[string]*tensor.Tensor{"a": large, "b": bad}), want)
		assert.Zero(t, out.Len())
	}
}

func TestArchiveNamesSurviveOrAreRefused(t *testing.T) {
	for name, ok := range map[string]bool{
		"": true, "a/b:0": true, "用户": true, "x.npy": true, "..": true,
		"../x": false, `a\..\..\x`: false, "/x": false, "a\x00": false, "\xff": false, strings.Repeat("n", 1<<16): false,
	} {
		var out bytes.Buffer
		err := npy.WriteArchive(&out, map[string]*tensor.Tensor{name: tensor.Scalar(true)})
		if assert.Equal(t, ok, err == nil, "%.20q: %v", name, err) && ok {
			assert.Contains(t, must(readArchive(out.Bytes())), name)
		}
	}
}

func TestTheFileIsCompleteAfterEveryAppend(t *testing.T) {
	a, f := newAppender(t, tensor.Int64, tensor.Shape{2})
	assert.Equal(t, "int64[0,2] []", reread(f).String())
	require.NoError(t, a.Append(must(tensor.Of([][]int{{1, 2}}))))
	assert.Equal(t, "int64[1,2] [[1 2]]", reread(f).String())

	for _, bad := range []*tensor.Tensor{nil, tensor.Scalar(int64(1)), tensor.Vector([]int64{1, 2}), must(tensor.Of([][]int32{{1, 2}})), must(tensor.Of([][]int{{1}}))} {
		assert.Error(t, a.Append(bad))
	}
	require.NoError(t, a.Append(must(tensor.Of([][2]int{}))))
	require.NoError(t, a.Append(must(tensor.Of([][]int{{3, 4}, {5, 6}}))))
	assert.Equal(t, "int64[3,2] [[1 2] [3 4] [5 6]]", reread(f).String())
}

func TestAnAppenderRefusesAFileThatHoldsRowsAndUseAfterClose(t *testing.T) {
	a, path := newAppender(t, tensor.Int32, nil)
	require.NoError(t, a.Append(tensor.Vector([]int32{1, 2})))
	require.NoError(t, a.Close())
	assert.ErrorIs(t, a.Append(tensor.Vector([]int32{3})), tensor.ErrClosed)

	_, err := npy.NewAppender(path, tensor.Int32, nil)
	assert.ErrorContains(t, err, "not empty")
	assert.Equal(t, "int32[2] [1 2]", reread(path).String())
}

func TestAppendedStringsCanKeepGettingLonger(t *testing.T) {
	a, f := newAppender(t, tensor.String, nil)
	var all []string
	for _, length := range []int{0, 3, 1, 40, 41, 300} {
		batch := make([]string, 1500)
		for i := range batch {
			batch[i] = strings.Repeat("x", length) + strconv.Itoa(i)
		}
		require.NoError(t, a.Append(tensor.Vector(batch)))
		all = append(all, batch...)
	}
	assert.Equal(t, all, must(tensor.Values[string](reread(f))))
}
