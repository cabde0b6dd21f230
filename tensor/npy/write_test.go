package npy_test

import (
	"bytes"
	"errors"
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

func reread(f *os.File) *tensor.Tensor {
	return must(npy.Read(bytes.NewReader(must(os.ReadFile(f.Name())))))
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
	f := create(t, "rows.npy")
	a := must(npy.NewAppender(f, tensor.Int64, tensor.Shape{2}))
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

func TestAnAppenderRefusesAFileThatHoldsRowsOrCannotBeRead(t *testing.T) {
	f := create(t, "rows.npy")
	writeOnly := must(os.OpenFile(f.Name(), os.O_WRONLY, 0))
	defer writeOnly.Close()
	_, err := npy.NewAppender(writeOnly, tensor.String, nil)
	assert.ErrorContains(t, err, "open for reading too")

	require.NoError(t, npy.Write(f, tensor.Vector([]int32{1, 2})))
	_, err = npy.NewAppender(f, tensor.Int32, nil)
	assert.ErrorContains(t, err, "not empty")
	assert.Equal(t, "int32[2] [1 2]", reread(f).String())
}

func TestAppendedStringsCanKeepGettingLonger(t *testing.T) {
	f := create(t, "words.npy")
	a := must(npy.NewAppender(f, tensor.String, nil))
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

var errFull = errors.New("disk full")

type fillingFile struct {
	*os.File
	full bool
}

func (f *fillingFile) WriteAt(b []byte, at int64) (int, error) {
	if f.full {
		return must(f.File.WriteAt(b[:len(b)/2], at)), errFull
	}
	return f.File.WriteAt(b, at)
}

func TestAFailedAppendKeepsEarlierRowsAndCanBeRetried(t *testing.T) {
	f := &fillingFile{File: create(t, "rows.npy")}
	a := must(npy.NewAppender(f, tensor.Int32, nil))
	require.NoError(t, a.Append(tensor.Vector([]int32{1})))
	f.full = true
	require.ErrorIs(t, a.Append(tensor.Vector([]int32{2, 3})), errFull)
	assert.Equal(t, "int32[1] [1]", reread(f.File).String())
	f.full = false
	require.NoError(t, a.Append(tensor.Vector([]int32{2, 3})))
	assert.Equal(t, "int32[3] [1 2 3]", reread(f.File).String())
}

// quotaFile cannot grow past limit bytes.
type quotaFile struct {
	*os.File
	limit int64
}

func (f *quotaFile) WriteAt(b []byte, at int64) (int, error) {
	if room := max(f.limit-at, 0); room < int64(len(b)) {
		return must(f.File.WriteAt(b[:room], at)), errFull
	}
	return f.File.WriteAt(b, at)
}

func TestRunningOutOfSpaceWhileWideningKeepsEarlierStrings(t *testing.T) {
	f := &quotaFile{File: create(t, "words.npy"), limit: 200}
	a := must(npy.NewAppender(f, tensor.String, nil))
	require.NoError(t, a.Append(tensor.Vector([]string{"ab", "cd", "ef"})))
	require.ErrorIs(t, a.Append(tensor.Vector([]string{strings.Repeat("x", 100)})), errFull)
	require.NoError(t, a.Append(tensor.Vector([]string{"gh"})))
	assert.Equal(t, `string[4] ["ab" "cd" "ef" "gh"]`, reread(f.File).String())
}
