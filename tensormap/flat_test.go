package tensormap_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// torchCodes is c10::ScalarType, for the dtypes that both sides have.
var torchCodes = map[tensor.DType]byte{
	tensor.Uint8: 0, tensor.Int8: 1, tensor.Int16: 2, tensor.Int32: 3, tensor.Int64: 4,
	tensor.Float16: 5, tensor.Float32: 6, tensor.Float64: 7, tensor.Complex64: 9, tensor.Complex128: 10,
	tensor.Bool: 11, tensor.QInt8: 12, tensor.QUint8: 13, tensor.QInt32: 14, tensor.BFloat16: 15,
	tensor.Float8E5M2: 23, tensor.Float8E4M3FN: 24, tensor.Float8E5M2FNUZ: 25, tensor.Float8E4M3FNUZ: 26,
	tensor.Uint16: 27, tensor.Uint32: 28, tensor.Uint64: 29,
}

type flatEntry struct {
	key  string
	code byte
	dims []int64
	data []byte
}

// flatBytes builds a flat form from the layout alone.
func flatBytes(entries ...flatEntry) []byte {
	var b bytes.Buffer
	put := func(values ...any) {
		for _, v := range values {
			_ = binary.Write(&b, binary.LittleEndian, v)
		}
	}
	put(int64(len(entries)))
	for _, e := range entries {
		put(int64(len(e.key)), []byte(e.key), e.code, int64(len(e.dims)), e.dims, int64(len(e.data)), e.data)
	}
	return b.Bytes()
}

var pairEntry = flatEntry{"ab", 3, []int64{2}, []byte{1, 0, 0, 0, 2, 0, 0, 0}}

func flatValues[T tensor.Element](t *testing.T, m *tensormap.Map, key string) []T {
	t.Helper()
	value, ok := m.Get(key)
	require.True(t, ok, key)
	values, err := tensor.Values[T](value)
	require.NoError(t, err)
	return values
}

// requireFlatForm checks all three writers against want.
func requireFlatForm(t *testing.T, want []byte, m *tensormap.Map) {
	t.Helper()
	size, err := tensormap.FlatSize(m)
	require.NoError(t, err)
	require.Equal(t, len(want), size)
	appended, err := tensormap.AppendFlat([]byte("xyz"), m)
	require.NoError(t, err)
	require.Equal(t, append([]byte("xyz"), want...), appended)
	var written bytes.Buffer
	require.NoError(t, tensormap.WriteFlat(&written, m))
	require.Equal(t, want, written.Bytes())
}

func TestFlatFormIsGraphlearnsLayout(t *testing.T) {
	want, err := hex.DecodeString(strings.ReplaceAll(
		"0100000000000000 0200000000000000 6162 03 0100000000000000 0200000000000000 0800000000000000 01000000 02000000", " ", ""))
	require.NoError(t, err)
	require.Equal(t, want, flatBytes(pairEntry))

	m := tensormap.New()
	require.NoError(t, m.Set("erased", tensor.Scalar(true)))
	require.NoError(t, m.Set("ab", tensor.Vector([]int32{1, 2})))
	m.Delete("erased")
	requireFlatForm(t, want, m)
}

func TestRandomMapsMatchTheLayoutBothWays(t *testing.T) {
	var dtypes []tensor.DType
	for dt := range torchCodes {
		dtypes = append(dtypes, dt)
	}
	slices.Sort(dtypes)
	for seed := range byte(200) {
		source := rand.NewChaCha8([32]byte{seed})
		random, m := rand.New(source), tensormap.New()
		entries := make([]flatEntry, random.IntN(20))
		for i := range entries {
			dt := dtypes[random.IntN(len(dtypes))]
			e, size := flatEntry{code: torchCodes[dt], dims: []int64{}}, dt.Size()
			for range random.IntN(11) {
				dim := random.IntN(4)
				e.dims, size = append(e.dims, int64(dim)), size*dim
			}
			e.key, e.data = strings.Repeat("\xff\x00", random.IntN(9))+fmt.Sprint(i), make([]byte, size)
			_, _ = source.Read(e.data)
			for j := 0; dt == tensor.Bool && j < size; j++ {
				e.data[j] &= 1
			}
			value, err := tensor.FromBuffer(dt, e.dims, e.data, nil)
			require.NoError(t, err)
			require.NoError(t, m.Set(e.key, value))
			entries[i] = e
		}
		want := flatBytes(entries...)
		requireFlatForm(t, want, m)

		parsed, err := tensormap.ParseFlat(want)
		require.NoError(t, err, "seed %d", seed)
		requireFlatForm(t, want, parsed)
		for _, e := range entries {
			value, _ := parsed.Get(e.key)
			require.Equal(t, e.code, torchCodes[value.DType()])
			require.Equal(t, tensor.Shape(e.dims), value.Shape())
		}
	}
}

func TestGraphlearnsSamplesParseAndWriteBack(t *testing.T) {
	const dir = "../../shared/samples/flat"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("graphlearn_torch's samples are not beside this checkout")
	}
	maps := map[string]*tensormap.Map{}
	for _, name := range []string{"empty", "dtypes", "sample"} {
		path := filepath.Join(dir, name+".bin")
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		maps[name], err = tensormap.OpenFlat(path)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, maps[name].Close()) })
		requireFlatForm(t, want, maps[name])
	}
	assert.Zero(t, maps["empty"].Len())
	assert.Equal(t, 17, maps["dtypes"].Len())
	for name, value := range maps["dtypes"].Named() {
		assert.Equal(t, name, value.DType().String())
		assert.Equal(t, tensor.Shape{2, 3}, value.Shape())
	}
	assert.Equal(t, []complex128{0, 1, 2, 3, 4, 5}, flatValues[complex128](t, maps["dtypes"], "complex128"))
	assert.Equal(t, []int64{100, 101, 102, 103, 104}, flatValues[int64](t, maps["sample"], "ids"))
	assert.Equal(t, []float32{0, 0.25, 0.5}, flatValues[float32](t, maps["sample"], "nfeats")[:3])
	assert.Equal(t, []int32{7}, flatValues[int32](t, maps["sample"], ""))
	assert.Equal(t, []bool{true, true, true}, flatValues[bool](t, maps["sample"], "用户.batch"))

	_, err := tensormap.OpenFlat(filepath.Join(dir, "complex32.bin"))
	assert.ErrorContains(t, err, `key "x" at offset 17: torch's complex32`)
}

func TestParsedTensorsShareMisalignedPayloadsButNotKeysOrShapes(t *testing.T) {
	data := flatBytes(pairEntry)
	m, err := tensormap.ParseFlat(data)
	require.NoError(t, err)
	assert.Equal(t, []int32{1, 2}, flatValues[int32](t, m, "ab"))
	clear(data)
	data[43] = 9
	assert.Equal(t, []int32{9, 0}, flatValues[int32](t, m, "ab"))
	value, _ := m.Get("ab")
	assert.Equal(t, tensor.Shape{2}, value.Shape())
}

func TestFirstOfDuplicateFlatKeysWins(t *testing.T) {
	m, err := tensormap.ParseFlat(flatBytes(pairEntry, flatEntry{"ab", 0, nil, []byte{5}}))
	require.NoError(t, err)
	requireFlatForm(t, flatBytes(pairEntry), m)
}

func TestEveryTruncationIsAnErrorWithItsOffset(t *testing.T) {
	data := flatBytes(pairEntry, flatEntry{"c", 0, []int64{1, 3}, []byte{1, 2, 3}})
	for n := range len(data) {
		_, err := tensormap.ParseFlat(data[:n])
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, n)
		require.ErrorContains(t, err, "offset", n)
		if n >= 18 {
			require.ErrorContains(t, err, `key "`, n)
		}
	}
}

func TestBadFlatBytesAreErrorsWithKeyAndOffset(t *testing.T) {
	patched := func(at int, value uint64) []byte {
		data := flatBytes(pairEntry)
		binary.LittleEndian.PutUint64(data[at:], value)
		return data
	}
	for want, data := range map[string][]byte{
		`key "ab" at offset 51: 1 trailing bytes`:                         append(flatBytes(pairEntry), 0),
		`at offset 8: 43 trailing bytes`:                                  patched(0, 0),
		`after key "ab" at offset 51: the key length needs 8 bytes`:       patched(0, 1<<62),
		`at offset 16: the key needs 18446744073709551615 bytes`:          patched(8, 1<<64-1),
		`key "ab" at offset 19: rank 255 is over the limit`:               patched(19, 255),
		`key "ab" at offset 27: shape [-1] has a negative dimension`:      patched(27, 1<<64-1),
		`key "ab" at offset 35: data length 8 disagrees with int32[3]`:    patched(27, 3),
		`data length 8 disagrees with int32[4611686018427387906]`:         patched(27, 1<<62+2),
		`key "ab" at offset 35: data length 4 disagrees with int32[2]`:    patched(35, 4),
		`key "x" at offset 17: torch's complex32 (code 8) has no Tensor`:  flatBytes(flatEntry{"x", 8, nil, make([]byte, 4)}),
		`key "x" at offset 34: a bool is neither 0 nor 1`:                 flatBytes(flatEntry{"x", 11, nil, []byte{2}}),
		`key "x" at offset 17: unknown dtype code 200`:                    flatBytes(flatEntry{"x", 200, nil, nil}),
		`key "x" at offset 26: shape [1099511627776,1099511627776] overf`: flatBytes(flatEntry{"x", 0, []int64{1 << 40, 1 << 40}, nil}),
	} {
		_, err := tensormap.ParseFlat(data)
		assert.ErrorContains(t, err, want)
	}
}

func TestMapsThatTorchCannotHoldAreRefusedBeforeAnyWrite(t *testing.T) {
	with := func(key, value *tensor.Tensor) *tensormap.Map {
		m, err := tensormap.ParseFlat(flatBytes(pairEntry))
		require.NoError(t, err)
		require.NoError(t, m.Insert(key, value))
		return m
	}
	k, closedValue, closedMap := tensor.Scalar("k"), tensor.Scalar(true), tensormap.New()
	cases := map[string]*tensormap.Map{
		`key "k" at offset 51: torch has no dtype for string`:      with(k, k),
		`key "k" at offset 51: torch has no dtype for qint16`:      with(k, tensor.Scalar(tensor.QI16(1))),
		`key "k" at offset 51: torch has no dtype for variant`:     with(k, tensor.Scalar(tensor.VariantData{})),
		`key int64[] at offset 51: the key is not a scalar string`: with(tensor.Scalar(int64(1)), k),
		`key "k" at offset 51: use after Close`:                    with(k, closedValue),
		`: use after Close`:                                        closedMap,
		`nil map`:                                                  nil,
	}
	require.NoError(t, errors.Join(closedValue.Close(), closedMap.Close()))
	for want, m := range cases {
		_, err := tensormap.FlatSize(m)
		assert.ErrorContains(t, err, want)
		dst, err := tensormap.AppendFlat([]byte{1}, m)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, []byte{1}, dst)
		var written bytes.Buffer
		assert.ErrorContains(t, tensormap.WriteFlat(&written, m), want)
		assert.Zero(t, written.Len())
	}
}

func TestWriteFlatReportsTheWritersError(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	for _, m := range []*tensormap.Map{tensormap.New(), floatMap(t, 2, 1<<16)} {
		assert.ErrorIs(t, tensormap.WriteFlat(writer, m), io.ErrClosedPipe)
	}
}

func TestAppendingOverTheMapsOwnBytesIsSafe(t *testing.T) {
	first := flatEntry{"first", 0, []int64{3}, []byte{7, 8, 9}}
	data := slices.Grow(flatBytes(first, pairEntry), 1000)
	m, err := tensormap.ParseFlat(data)
	require.NoError(t, err)
	first.dims, first.data = []int64{200}, make([]byte, 200)
	require.NoError(t, m.Set("first", tensor.Vector(first.data)))
	got, err := tensormap.AppendFlat(data[:0], m)
	require.NoError(t, err)
	assert.Equal(t, flatBytes(first, pairEntry), got)
}

func TestAdoptedBlockIsReleasedOnceAfterItsLastUse(t *testing.T) {
	released := 0
	m, err := tensormap.AdoptFlat(flatBytes(pairEntry), func() { released++ })
	require.NoError(t, err)
	value, _ := m.Get("ab")
	require.NoError(t, tensor.View(value, func(values []int32) error {
		require.NoError(t, m.Close())
		assert.Zero(t, released)
		assert.Equal(t, []int32{1, 2}, values)
		return nil
	}))
	require.NoError(t, m.Close())
	assert.Equal(t, 1, released)
	_, err = tensor.Values[int32](value)
	assert.ErrorIs(t, err, tensor.ErrClosed)
}

func TestAdoptedBlockWithNoEntriesLastsUntilClose(t *testing.T) {
	released := 0
	m, err := tensormap.AdoptFlat(flatBytes(), func() { released++ })
	require.NoError(t, err)
	assert.Zero(t, released)
	require.NoError(t, m.Close())
	assert.Equal(t, 1, released)
}

func TestFailedAdoptionLeavesTheBlockWithTheCaller(t *testing.T) {
	_, err := tensormap.AdoptFlat(flatBytes(pairEntry)[:50], func() { t.Error("released") })
	assert.Error(t, err)
}

func TestWritingToAnOpenedFilesTensorsLeavesTheFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "map.bin")
	require.NoError(t, os.WriteFile(path, flatBytes(pairEntry), 0o400))
	m, err := tensormap.OpenFlat(path)
	require.NoError(t, err)
	value, _ := m.Get("ab")
	require.NoError(t, tensor.View(value, func(values []int32) error {
		values[1] = 5
		return nil
	}))
	assert.Equal(t, []int32{1, 5}, flatValues[int32](t, m, "ab"))
	require.NoError(t, m.Close())

	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, flatBytes(pairEntry), after)
}

func TestOpenedTensorsKeepTheirValuesUntilCloseWhateverHappensToTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "map.bin")
	require.NoError(t, os.WriteFile(path, flatBytes(pairEntry), 0o600))
	m, err := tensormap.OpenFlat(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, make([]byte, 100), 0o600))
	assert.Equal(t, []int32{1, 2}, flatValues[int32](t, m, "ab"))
	require.NoError(t, os.Truncate(path, 0))
	assert.Equal(t, []int32{1, 2}, flatValues[int32](t, m, "ab"))

	value, _ := m.Get("ab")
	require.NoError(t, m.Close())
	_, err = tensor.Values[int32](value)
	assert.ErrorIs(t, err, tensor.ErrClosed)
}

func TestOpenFlatNamesTheFileThatItCannotRead(t *testing.T) {
	dir := t.TempDir()
	empty := filepath.Join(dir, "empty.bin")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	_, err := tensormap.OpenFlat(empty)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.ErrorContains(t, err, "empty.bin")
	_, err = tensormap.OpenFlat(filepath.Join(dir, "missing"))
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = tensormap.OpenFlat(dir)
	assert.Error(t, err)
}

func TestFlatAllocationsDoNotGrowWithTheMap(t *testing.T) {
	m := floatMap(t, 1000, 16)
	data, err := tensormap.AppendFlat(nil, m)
	require.NoError(t, err)
	assert.Zero(t, testing.AllocsPerRun(5, func() { _, _ = tensormap.AppendFlat(data[:0], m) }))
	fewest := math.Inf(1) // The race detector makes a sync.Pool miss at random.
	for range 30 {
		fewest = min(fewest, testing.AllocsPerRun(1, func() { _, _ = tensormap.ParseFlat(data) }))
	}
	assert.LessOrEqual(t, fewest, 5.0)
}

func FuzzParseFlat(f *testing.F) {
	f.Add(flatBytes())
	f.Add(flatBytes(pairEntry, flatEntry{"", 6, []int64{0, 5}, nil}, flatEntry{"b", 11, nil, []byte{1}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := tensormap.ParseFlat(data)
		if err != nil {
			require.ErrorContains(t, err, "offset")
			return
		}
		if duplicates := binary.LittleEndian.Uint64(data) != uint64(m.Len()); !duplicates {
			requireFlatForm(t, data, m)
		}
	})
}
