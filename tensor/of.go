package tensor

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/scratch"
	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Of copies a value, or slices and arrays of values nested to any depth, into a
// new tensor. The values are of an [Element] type or a type defined from one of
// Go's; int becomes int64 and uint becomes uint64. They may sit in interfaces,
// as encoding/json leaves them, if they all have one dtype.
//
// Bytes are numbers, so a [][]byte is a uint8 matrix. For strings, see
// [FromByteStrings].
func Of(value any) (*Tensor, error) {
	v, alloc := reflect.ValueOf(value), storage.AllocDirty
	reused, isReused := value.(*scratch.Value)
	if isReused {
		v, alloc = reused.Nested, reused.Alloc
	}
	t, err := fromNested(v, alloc)
	if err != nil {
		if isReused {
			value = v.Interface()
		}
		return nil, fmt.Errorf("tensor: of %T: %w", value, err)
	}
	return t, nil
}

var errTooDeep = fmt.Errorf("it nests more than %d deep, or contains itself", MaxRank)

func fromNested(v reflect.Value, alloc func(int) []byte) (*Tensor, error) {
	shape, leaf, err := measureNested(v)
	if err != nil {
		return nil, err
	}
	dt := dtypeOfType(leaf)
	if dt == 0 {
		return nil, fmt.Errorf("a tensor cannot hold %s", leaf)
	}
	if err := checkEmptyRows(shape); err != nil {
		return nil, err
	}
	t, err := allocate(dt, shape, alloc)
	if err != nil {
		return nil, err
	}
	f := flattener{out: t}
	if int(leaf.Size()) == dt.info().stride {
		f.plain = leaf
	}
	if fault := f.add(v, shape); fault != nil {
		return nil, fault
	}
	return t, nil
}

// measureNested follows first elements down to a value, and past an empty slice
// follows types.
func measureNested(v reflect.Value) (Shape, reflect.Type, error) {
	shape := make(Shape, 0, 4)
	for v = concrete(v); isList(v.Kind()) && v.Len() > 0; v = concrete(v.Index(0)) {
		if shape = append(shape, int64(v.Len())); len(shape) > MaxRank {
			return nil, nil, errTooDeep
		}
	}
	if !v.IsValid() {
		return nil, nil, errors.New("a tensor cannot hold nil")
	}
	leaf := v.Type()
	for ; isList(leaf.Kind()); leaf = leaf.Elem() {
		size := 0
		if leaf.Kind() == reflect.Array {
			size = leaf.Len()
		}
		if shape = append(shape, int64(size)); len(shape) > MaxRank {
			return nil, nil, errTooDeep
		}
	}
	if leaf.Kind() == reflect.Interface {
		return nil, nil, errors.New("an empty list of interfaces has no dtype; use Zeros")
	}
	return shape, leaf, nil
}

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

func isList(k reflect.Kind) bool { return k == reflect.Slice || k == reflect.Array }

var dtypesByType, dtypesByKind = func() (map[reflect.Type]DType, map[reflect.Kind]DType) {
	byType := map[reflect.Type]DType{}
	byKind := map[reflect.Kind]DType{reflect.Int: Int64, reflect.Uint: Uint64}
	for dt, info := range dtypes {
		if info.goType == nil {
			continue
		}
		byType[info.goType] = DType(dt)
		if info.goType.PkgPath() == "" {
			byKind[info.goType.Kind()] = DType(dt)
		}
	}
	return byType, byKind
}()

// dtypeOfType returns 0 for a type that no tensor can hold.
func dtypeOfType(t reflect.Type) DType {
	if dt, ok := dtypesByType[t]; ok {
		return dt
	}
	return dtypesByKind[t.Kind()]
}

// flattener copies nested values into a tensor, checking them against its shape.
type flattener struct {
	out    *Tensor
	filled int
	plain  reflect.Type  // a type whose memory is that of the elements, or nil
	slice  reflect.Value // out's elements, made when first needed
}

// sliceHeader is the memory of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func (f *flattener) add(v reflect.Value, shape Shape) *nestingFault {
	v = concrete(v)
	switch {
	case !v.IsValid():
		return faultf("is nil")
	case len(shape) == 0:
		return f.addValue(v)
	case !isList(v.Kind()):
		return faultf("is %s, not a list of %d", v.Type(), shape[0])
	case int64(v.Len()) != shape[0]:
		return unevenRow(v.Len(), shape[0])
	}
	if v.Kind() == reflect.Array && !v.CanAddr() {
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	element := v.Type().Elem()
	if n, ok := f.blockSize(element, shape[1:]); ok {
		f.addBlock(firstElement(v), v.Len()*n)
		return nil
	}
	if element.Kind() == reflect.Slice && len(shape) > 1 {
		if n, ok := f.blockSize(element.Elem(), shape[2:]); ok {
			return f.addRows(unsafe.Slice((*sliceHeader)(firstElement(v)), v.Len()), int(shape[1]), n)
		}
	}
	for i := range v.Len() {
		if fault := f.add(v.Index(i), shape[1:]); fault != nil {
			return fault.inside(i)
		}
	}
	return nil
}

func firstElement(list reflect.Value) unsafe.Pointer {
	if list.Kind() == reflect.Array {
		list = list.Addr()
	}
	return list.UnsafePointer()
}

// blockSize returns the number of elements in a value of type t, if t is laid
// out exactly as a tensor of this shape is.
func (f *flattener) blockSize(t reflect.Type, shape Shape) (int, bool) {
	n := 1
	for _, dim := range shape {
		if t.Kind() != reflect.Array || int64(t.Len()) != dim {
			return 0, false
		}
		t, n = t.Elem(), n*int(dim)
	}
	return n, t == f.plain
}

func (f *flattener) addBlock(src unsafe.Pointer, n int) {
	f.out.copyIn(f.filled, src, n)
	f.filled += n
}

// addRows copies slices that should each hold length blocks of n elements.
// Images have a row for every pixel, so this loop stays clear of reflection.
func (f *flattener) addRows(rows []sliceHeader, length, n int) *nestingFault {
	width := f.out.DType().Size()
	dst, rowBytes := f.out.bytes()[f.filled*width:], length*n*width
	for i, row := range rows {
		switch {
		case row.len != length:
			return unevenRow(row.len, int64(length)).inside(i)
		case width == 0:
			f.addBlock(row.data, length*n)
		default:
			copy(dst[i*rowBytes:], unsafe.Slice((*byte)(row.data), rowBytes))
			f.filled += length * n
		}
	}
	return nil
}

func (f *flattener) addValue(v reflect.Value) *nestingFault {
	dt := f.out.DType()
	goType := dt.info().goType
	if v.Type() != goType {
		if dtypeOfType(v.Type()) != dt {
			return faultf("is %s, but the first value is %s", v.Type(), dt)
		}
		v = v.Convert(goType)
	}
	if !f.slice.IsValid() {
		f.slice = reflect.SliceAt(goType, f.out.layout().Data, f.out.NumElements())
	}
	f.slice.Index(f.filled).Set(v)
	f.filled++
	return nil
}

// nestingFault says what is wrong with a nested value, and where.
type nestingFault struct {
	path []int // innermost first
	what string
}

func faultf(format string, args ...any) *nestingFault {
	return &nestingFault{what: fmt.Sprintf(format, args...)}
}

func unevenRow(got int, want int64) *nestingFault {
	return faultf("has length %d, not %d: the rows are uneven", got, want)
}

func (e *nestingFault) inside(i int) *nestingFault {
	e.path = append(e.path, i)
	return e
}

func (e *nestingFault) Error() string {
	var where strings.Builder
	for i := len(e.path) - 1; i >= 0; i-- {
		fmt.Fprintf(&where, "[%d]", e.path[i])
	}
	return "element " + where.String() + " " + e.what
}
