package cbridge

import (
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

const dtypeUint8 = 4

// variableSession has plans that assign and read a uint8 variable.
func variableSession(t *testing.T) (s *Session, assign, read *Plan) {
	_, err := Load()
	require.NoError(t, err)
	g := NewGraph()
	defer g.Delete()
	dtype, anyShape := []byte{6 << 3, dtypeUint8}, []byte{7<<3 | 2, 2, 3 << 3, 1} // AttrValues
	add := func(opType string, attrs map[string][]byte, inputs ...Output) Output {
		spec := OpSpec{Type: opType, Name: opType, Attrs: attrs}
		for _, input := range inputs {
			spec.Inputs = append(spec.Inputs, Input{Outputs: []Output{input}})
		}
		op, err := g.Add(spec)
		require.NoError(t, err)
		return Output{Operation: op}
	}
	typed := map[string][]byte{"dtype": dtype}
	x, v := add("Placeholder", typed), add("VarHandleOp", map[string][]byte{"dtype": dtype, "shape": anyShape})
	assign = &Plan{Inputs: []Output{x}, Targets: []Operation{add("AssignVariableOp", typed, v, x).Operation}}
	read = &Plan{Outputs: []Output{add("ReadVariableOp", typed, v)}}
	s, err = NewSession(g, "", nil)
	require.NoError(t, err)
	return s, assign, read
}

type signal chan struct{}

func (s signal) Drop() { close(s) }

func (s signal) dropped() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}

func requireNothingLive(t *testing.T) {
	require.Eventually(t, func() bool {
		objects, bytes := Live()
		return objects == 0 && bytes == 0
	}, 10*time.Second, time.Millisecond)
}

func TestOnlyTheDeleterEndsALoan(t *testing.T) {
	s, assign, read := variableSession(t)
	lend := func(value byte) signal {
		data := storage.Alloc(4096)
		data[0] = value
		f, ended := NewFrame(assign), make(signal)
		f.Lend(0, &Feed{DType: dtypeUint8, Shape: []int64{4096}, Bytes: data})
		f.Keep(ended)
		require.NoError(t, f.Run(s, nil))
		f.Finish()
		return ended
	}
	first := lend(7)
	runtime.GC()
	f := NewFrame(read)
	require.NoError(t, f.Run(s, nil))
	assert.EqualValues(t, 7, f.Result(0).Data[0])
	f.Finish()
	assert.False(t, first.dropped(), "the variable holds the buffer")

	second := lend(8) // the first deleter runs on one of TensorFlow's threads
	<-first
	assert.False(t, second.dropped())
	s.Delete()
	<-second
	requireNothingLive(t)
}

func TestCopyThatCouldBeKeptHoldsNothingOfGos(t *testing.T) {
	s, assign, _ := variableSession(t)
	f, ended := NewFrame(assign), make(signal)
	_, err := f.Copy(0, &Feed{DType: dtypeUint8, Shape: []int64{3}, Bytes: []byte{1, 2, 3}}, true)
	require.NoError(t, err)
	f.Keep(ended)
	require.NoError(t, f.Run(s, nil))
	f.Finish()
	assert.True(t, ended.dropped())
	_, bytes := Live()
	assert.EqualValues(t, 3, bytes)
	s.Delete()
	requireNothingLive(t)
}

func TestFrameThatFailsOrNeverRunsLeaksNothing(t *testing.T) {
	s, assign, _ := variableSession(t)
	require.NoError(t, s.Close())
	for _, run := range []bool{false, true} {
		for _, couldBeKept := range []bool{false, true} {
			f := NewFrame(assign)
			_, err := f.Copy(0, &Feed{DType: dtypeUint8, Bytes: []byte{1}}, couldBeKept)
			require.NoError(t, err)
			if run {
				var status *Status
				require.ErrorAs(t, f.Run(s, nil), &status)
			}
			f.Finish()
		}
	}
	s.Delete()
	requireNothingLive(t)
}

// The bytes are those that ctstring_internal.h lays out.
func TestAllFourKindsOfStringAreRead(t *testing.T) {
	text := []byte("abc")
	type tstring struct {
		size   uint64
		second unsafe.Pointer
		third  unsafe.Pointer
	}
	small := [3]uint64{0x6362610c}
	offset := [4]uint64{24<<32 | 3<<2 | 2, 0, 0, 0x636261}
	for kind, s := range map[string]unsafe.Pointer{
		"small":  unsafe.Pointer(&small),
		"large":  unsafe.Pointer(&tstring{size: 3<<2 | 1, third: unsafe.Pointer(&text[0])}),
		"offset": unsafe.Pointer(&offset),
		"view":   unsafe.Pointer(&tstring{size: 3<<2 | 3, second: unsafe.Pointer(&text[0])}),
	} {
		assert.Equal(t, text, textOf(s), kind)
	}
}

func TestSpareThatTensorFlowKeptIsNotRefilled(t *testing.T) {
	s, assign, read := variableSession(t)
	var spares Spares
	for _, value := range []byte{1, 2} {
		f := NewFrame(assign)
		require.True(t, f.Refill(0, &Feed{DType: dtypeUint8, Shape: []int64{1}, Bytes: []byte{value}}, &spares))
		if value == 1 {
			require.NoError(t, f.Run(s, nil))
		}
		f.Finish()
	}
	f := NewFrame(read)
	require.NoError(t, f.Run(s, nil))
	assert.Equal(t, []byte{1}, f.Result(0).Data)
	f.Finish()
	spares.Delete()
	s.Delete()
}
