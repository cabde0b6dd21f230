package tfexample

import (
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// list holds a feature's values in the one slice that its kind names.
type list struct {
	kind     protowire.Number
	strings  []string
	floats   []float32
	integers []int64
}

// values stores the features that are single values, so that their lists need no
// allocation each.
type values struct {
	singles []single
}

type single struct {
	text    [1]string
	float   [1]float32
	integer [1]int64
}

func (v *values) reset(features int) {
	if cap(v.singles) < features {
		v.singles = make([]single, features)
	}
	v.singles = v.singles[:0]
}

func (v *values) add(s single) *single {
	v.singles = append(v.singles, s)
	return &v.singles[len(v.singles)-1]
}

// toList points l at value's elements, which it may borrow.
func (v *values) toList(l *list, value any) error {
	switch value := value.(type) {
	case string:
		l.kind, l.strings = bytesList, v.add(single{text: [1]string{value}}).text[:]
	case []byte:
		l.kind, l.strings = bytesList, v.add(single{text: [1]string{borrow(value)}}).text[:]
	case float32:
		l.kind, l.floats = floatList, v.add(single{float: [1]float32{value}}).float[:]
	case float64:
		l.kind, l.floats = floatList, v.add(single{float: [1]float32{float32(value)}}).float[:]
	case int:
		l.kind, l.integers = int64List, v.add(single{integer: [1]int64{int64(value)}}).integer[:]
	case int64:
		l.kind, l.integers = int64List, v.add(single{integer: [1]int64{value}}).integer[:]
	case []string:
		l.kind, l.strings = bytesList, value
	case []float32:
		l.kind, l.floats = floatList, value
	case []int64:
		l.kind, l.integers = int64List, value
	case *tensor.Tensor:
		return l.setTensor(value)
	default:
		return l.setNested(value)
	}
	return nil
}

func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (l *list) setNested(value any) error {
	if texts, ok := byteStrings(nil, reflect.ValueOf(value), tensor.MaxRank); ok {
		l.kind, l.strings = bytesList, texts
		return nil
	}
	t, err := tensor.Of(value)
	if err != nil {
		return err
	}
	return l.setTensor(t)
}

// byteStrings appends the byte slices in v, if v is made of them. tensor.Of would
// take them for rows of numbers.
func byteStrings(texts []string, v reflect.Value, depth int) (_ []string, ok bool) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array || depth == 0 {
		return nil, false
	}
	if v.Kind() == reflect.Slice && v.Type().Elem() == reflect.TypeFor[byte]() {
		return append(texts, borrow(v.Bytes())), true
	}
	if v.Len() == 0 {
		_, ok = byteStrings(nil, reflect.Zero(v.Type().Elem()), depth-1)
		return texts, ok
	}
	for i := range v.Len() {
		if texts, ok = byteStrings(texts, v.Index(i), depth-1); !ok {
			return nil, false
		}
	}
	return texts, true
}

func (l *list) setTensor(t *tensor.Tensor) (err error) {
	switch dt := t.DType(); dt {
	case tensor.String:
		l.kind = bytesList
		l.strings, err = tensor.Values[string](t)
	case tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16, tensor.Float8E5M2, tensor.Float8E4M3FN,
		tensor.Float8E4M3FNUZ, tensor.Float8E4M3B11FNUZ, tensor.Float8E5M2FNUZ, tensor.Float4E2M1FN:
		l.kind = floatList
		l.floats, err = valuesAs[float32](t)
	case tensor.Complex64, tensor.Complex128, tensor.Variant:
		return fmt.Errorf("an example cannot hold %s", dt)
	default:
		l.kind = int64List
		l.integers, err = valuesAs[int64](t)
		if dt == tensor.Uint64 {
			for _, v := range l.integers {
				if v < 0 {
					return fmt.Errorf("%d is more than an int64 holds, which is %d", uint64(v), int64(math.MaxInt64))
				}
			}
		}
	}
	return err
}

func valuesAs[T float32 | int64](t *tensor.Tensor) (_ []T, err error) {
	if dt := tensor.DTypeOf[T](); t.DType() != dt {
		if t, err = tensor.Cast(t, dt); err != nil {
			return nil, err
		}
	}
	return tensor.Values[T](t)
}
