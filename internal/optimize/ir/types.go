package ir

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Dim is a size: a number times some symbols, each of which stands for a size
// that depends on the call. Equal Dims are equal in every call.
type Dim struct {
	factor  int64
	symbols string // a rune for each, sorted
}

// Known returns the Dim for a number.
func Known(n int64) Dim { return Dim{factor: n} }

// unknown marks an element of Type.ints of which nothing is known, not even its sign.
var unknown = Dim{symbols: "?"}

// Size returns -1 unless the Dim is a number.
func (d Dim) Size() int64 {
	if d.symbols != "" {
		return -1
	}
	return d.factor
}

// Product multiplies Dims.
func Product(dims ...Dim) Dim {
	factor, symbols := int64(1), []rune{}
	for _, d := range dims {
		if d == unknown {
			return unknown
		}
		factor, symbols = factor*d.factor, append(symbols, []rune(d.symbols)...)
	}
	if slices.Sort(symbols); factor == 0 {
		return Known(0)
	}
	return Dim{factor, string(symbols)}
}

func (d Dim) over(divisor Dim) (Dim, bool) {
	if d == unknown || divisor.factor == 0 || d.factor%divisor.factor != 0 {
		return unknown, false
	}
	for _, symbol := range divisor.symbols {
		if !strings.ContainsRune(d.symbols, symbol) {
			return unknown, false
		}
		d.symbols = strings.Replace(d.symbols, string(symbol), "", 1)
	}
	return Dim{d.factor / divisor.factor, d.symbols}, true
}

// Type is what is known of a tensor.
type Type struct {
	dtype tensor.DType
	dims  []Dim // nil if the rank is unknown
	ints  []Dim // the elements of a small integer scalar or vector, if any is known
}

func (v Value) typ() *Type { return &v.types[v.Index] }

// DType returns v's dtype.
func (v Value) DType() tensor.DType { return v.typ().dtype }

// Dims returns v's sizes, or nil if its rank is unknown. They must not be modified.
func (v Value) Dims() []Dim { return v.typ().dims }

// Rank returns -1 if it is unknown.
func (v Value) Rank() int {
	if v.Dims() == nil {
		return -1
	}
	return len(v.Dims())
}

// Axis counts an axis from the start, if it was counted from the end.
func (v Value) Axis(axis int64) int {
	if axis < 0 {
		return int(axis) + v.Rank()
	}
	return int(axis)
}

// Size returns the size of an axis, which may be counted from the end, or -1 if it is not a number.
func (v Value) Size(axis int) int64 {
	if i := v.Axis(int64(axis)); i >= 0 && i < v.Rank() {
		return v.Dims()[i].Size()
	}
	return -1
}

// Sizes returns the size of each axis.
func (v Value) Sizes() []int64 { return lists.Map(v.Dims(), Dim.Size) }

// Elements returns how many elements v has, or -1.
func (v Value) Elements() int64 {
	if v.Dims() == nil {
		return -1
	}
	return Product(v.Dims()...).Size()
}

// SameShape reports whether two values have one shape in every call.
func (v Value) SameShape(other Value) bool {
	return v.Dims() != nil && other.Dims() != nil && slices.Equal(v.Dims(), other.Dims())
}

// Counts returns the elements of a small integer scalar or vector, or nil.
func (v Value) Counts() []Dim {
	if slices.Contains(v.typ().ints, unknown) {
		return nil
	}
	return v.typ().ints
}

// Numbers returns the elements of a small integer tensor, or nil unless they are the same in every call.
func (v Value) Numbers() []int64 {
	if ints := v.typ().ints; ints != nil && !slices.ContainsFunc(ints, func(d Dim) bool { return d.symbols != "" }) {
		return lists.Map(ints, func(d Dim) int64 { return d.factor })
	}
	return nil
}

// Number is Numbers for one element.
func (v Value) Number() (int64, bool) {
	numbers := v.Numbers()
	return append(numbers, 0)[0], len(numbers) == 1
}

// Floats returns the elements of a small float32 constant, or nil.
func (v Value) Floats() []float32 {
	if !v.Is("Const") || native.KeptOf(v.Const) != nil {
		return nil
	}
	values, _ := tensor.Values[float32](v.Const) // nil for another dtype
	return values
}
