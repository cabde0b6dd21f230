package npy_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// members returns the .npy files that NumPy put in an archive, by array name.
func members(t testing.TB, archive string) map[string][]byte {
	r, err := zip.OpenReader("testdata/" + archive)
	require.NoError(t, err)
	defer r.Close()
	files := map[string][]byte{}
	for _, f := range r.File {
		files[strings.TrimSuffix(f.Name, ".npy")] = must(io.ReadAll(must(f.Open())))
	}
	return files
}

func readArchive(data []byte) (map[string]*tensor.Tensor, error) {
	return npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
}

func file(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header+data...)
}

func TestEveryStoredFormIsWrittenBackAsNumPysPlainForm(t *testing.T) {
	arrays, err := readArchive(must(os.ReadFile("testdata/forms.npz")))
	require.NoError(t, err)
	plain := members(t, "plain.npz")
	require.Len(t, arrays, len(plain))
	for name, want := range plain {
		var got bytes.Buffer
		require.NoError(t, npy.Write(&got, arrays[name]), name)
		assert.Equal(t, want, got.Bytes(), name)
	}
}

func TestReadGivesTheValuesThatNumPySaved(t *testing.T) {
	forms := members(t, "forms.npz")
	for name, want := range map[string]any{
		"str_big_fortran": [][]string{{"", "a", "naïve"}, {"用户", "😀 x", "a\x00b and a longer one"}},
		"bytes":           []string{"\xff\x00\xfe", "", "abc"},
		"scalar":          float32(2.5),
		"loose_bool":      []bool{false, true, true, true},
		"i4_big_fortran":  [][][]int32{{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}}, {{12, 13, 14, 15}, {16, 17, 18, 19}, {20, 21, 22, 23}}},
	} {
		got, err := npy.Read(iotest.OneByteReader(bytes.NewReader(forms[name])))
		require.NoError(t, err, name)
		assert.Equal(t, want, must(got.Nested()), name)
	}
	for _, name := range []string{"version2.npz", "version3.npz"} {
		assert.Equal(t, "int32[2] [1 2]", must(readArchive(must(os.ReadFile("testdata/" + name))))["x"].String())
	}
	saved := must(readArchive(must(os.ReadFile("testdata/savez.npz"))))
	assert.Equal(t, "float32[2,2] [[1 0] [0 1]]", saved["dense/kernel:0"].String())
}

func TestReadIntoFillsATensorFromEveryFixedWidthForm(t *testing.T) {
	plain := members(t, "plain.npz")
	for name, data := range members(t, "forms.npz") {
		like := must(npy.Read(bytes.NewReader(data)))
		into := must(tensor.Zeros(like.DType(), like.Shape()))
		err := npy.ReadInto(bytes.NewReader(data), into)
		if like.DType() == tensor.String {
			assert.ErrorContains(t, err, "string", name)
			continue
		}
		require.NoError(t, err, name)
		var got bytes.Buffer
		require.NoError(t, npy.Write(&got, into))
		assert.Equal(t, plain[name], got.Bytes(), name)
	}
}

func TestReadIntoNamesWhatIsWrong(t *testing.T) {
	bools := func(data string) io.Reader {
		return bytes.NewReader(file("{'descr': '|b1', 'fortran_order': False, 'shape': (2,)}", data))
	}
	assert.ErrorContains(t, npy.ReadInto(bools("ab"), tensor.Vector([]uint8{0, 0})), "the array is bool[2], and the tensor is uint8[2]")
	assert.ErrorContains(t, npy.ReadInto(bools("ab"), tensor.Vector([]bool{false})), "the tensor is bool[1]")
	assert.ErrorContains(t, npy.ReadInto(bools("ab"), nil), "nil tensor")

	into := tensor.Vector(make([]bool, 2))
	assert.ErrorIs(t, npy.ReadInto(strings.NewReader(""), into), io.EOF)
	assert.ErrorIs(t, npy.ReadInto(bools("a"), into), io.ErrUnexpectedEOF)
	assert.True(t, tensor.Equal(tensor.Vector([]bool{true, false}), into))
}

func TestALargeFortranArrayIsReordered(t *testing.T) {
	const rows, columns = 600, 19
	var data []byte
	for column := range columns {
		for row := range rows {
			data = binary.LittleEndian.AppendUint16(data, uint16(row*columns+column))
		}
	}
	got := must(npy.Read(bytes.NewReader(file("{'descr': '<u2', 'fortran_order': True, 'shape': (600, 19)}", string(data)))))
	for i, v := range must(tensor.Values[uint16](got)) {
		require.Equal(t, i, int(v))
	}
}

func TestHeadersOfOtherWritersAreRead(t *testing.T) {
	for _, header := range []string{
		`{"shape":(1,2),"fortran_order":False,"descr":"u1"}`,
		"{'descr': '<u1', 'fortran_order': True, 'shape': (1L, 2L, ), }\n",
	} {
		assert.Equal(t, "uint8[1,2] [[1 2]]", must(npy.Read(bytes.NewReader(file(header, "\x01\x02")))).String())
	}
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	refused := members(t, "refused.npz")
	shaped := func(shape string) []byte {
		return file("{'descr': '<f4', 'fortran_order': False, 'shape': ("+shape+")}", "1234")
	}
	for want, data := range map[string][]byte{
		"pickled":                 refused["pickled"],
		"records":                 refused["records"],
		`dtype "<M8[D]"`:          refused["dates"],
		"bfloat16":                refused["bfloat16"],
		"not a Unicode character": refused["surrogate"],
		"empty":                   nil,
		"zip archive":             must(os.ReadFile("testdata/savez.npz")),
		"not a .npy file":         []byte("1,2\n"),
		"version 4.0":             []byte("\x93NUMPY\x04\x00\x00\x00"),
		"the limit is 65536":      []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"),
		"needs descr":             file("{}", ""),
		"negative":                shaped("-1,"),
		"overflows":               shaped("4294967296, 4294967296"),
		"too large":               shaped("1125899906842624,"),
		"not a list of sizes":     shaped("1,,2"),
		`dtype "|S0"`:             file("{'descr': '|S0', 'fortran_order': False, 'shape': (900000000,)}", ""),
	} {
		_, err := npy.Read(bytes.NewReader(data))
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileCutAnywhereIsAnUnexpectedEnd(t *testing.T) {
	whole := members(t, "forms.npz")["f4"]
	for n := 1; n < len(whole); n++ {
		_, err := npy.Read(bytes.NewReader(whole[:n]))
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, "%d bytes", n)
	}
}

func TestAShortFileThatClaimsAGigabyteCostsLittle(t *testing.T) {
	data := file("{'descr': '|u1', 'fortran_order': False, 'shape': (1000000000,)}", "abc")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, r := range []io.Reader{bytes.NewReader(data), bytes.NewBuffer(data)} {
		_, err := npy.Read(r)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
}

func TestLargeArraysFollowOneAnotherInAStreamOrAFile(t *testing.T) {
	values := make([]int32, 2_500_001)
	for i := range values {
		values[i] = int32(i)
	}
	arrays := []*tensor.Tensor{tensor.Vector(values), tensor.Scalar("last")}
	var stream bytes.Buffer
	for _, array := range arrays {
		require.NoError(t, npy.Write(&stream, array))
	}
	for _, r := range []io.Reader{bytes.NewReader(stream.Bytes()), &stream} {
		for _, want := range arrays {
			assert.True(t, tensor.Equal(want, must(npy.Read(r))))
		}
		_, err := npy.Read(r)
		assert.ErrorIs(t, err, io.EOF)
	}
}

func zipped(namesAndContents ...string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i := 0; i < len(namesAndContents); i += 2 {
		must(io.WriteString(must(w.CreateHeader(&zip.FileHeader{Name: namesAndContents[i]})), namesAndContents[i+1]))
	}
	must(0, w.Close())
	return b.Bytes()
}

func TestReadArchiveSkipsFilesThatAreNotArrays(t *testing.T) {
	scalar := string(members(t, "forms.npz")["scalar"])
	arrays, err := readArchive(zipped("README", "hi", "x.npy", scalar, "__MACOSX/._x.npy", "junk"))
	require.NoError(t, err)
	assert.Len(t, arrays, 1)
}

func TestReadArchiveNamesWhatIsWrong(t *testing.T) {
	scalar := string(members(t, "forms.npz")["scalar"])
	corrupt := zipped("x.npy", scalar)
	corrupt[bytes.Index(corrupt, []byte(scalar))+len(scalar)-1] ^= 1
	var boastful bytes.Buffer
	w := zip.NewWriter(&boastful)
	must(w.CreateRaw(&zip.FileHeader{Name: "x.npy", Method: zip.Deflate, UncompressedSize64: 1 << 30}))
	require.NoError(t, w.Close())
	for want, data := range map[string][]byte{
		"not a valid zip":            []byte(scalar),
		`two arrays are named "x"`:   zipped("x.npy", scalar, "x.npy", scalar),
		`array "y": not a .npy file`: zipped("y.npy", "junk"),
		"no .npy files":              zipped("data.pkl", "junk"),
		"checksum":                   corrupt,
		"claims more bytes":          boastful.Bytes(),
	} {
		_, err := readArchive(data)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzWhatIsReadSurvivesARoundTrip(f *testing.F) {
	for _, data := range members(f, "forms.npz") {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		array, err := npy.Read(bytes.NewReader(data))
		if err != nil || len(array.Shape()) > 64 {
			return
		}
		var written bytes.Buffer
		require.NoError(t, npy.Write(&written, array))
		require.True(t, tensor.Equal(array, must(npy.Read(&written))))
	})
}
