package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// An answer is every element that a contender produced, in order.
type answer struct {
	numbers []float64
	strings []string
	slack   float64 // how far another's numbers may differ, beyond rounding
}

// keep adds slices, scalars, tensors or maps to a. It is free when a is nil.
func keep[T any](a *answer, value T) {
	if a != nil {
		a.add(reflect.ValueOf(value))
	}
}

func (a *answer) add(v reflect.Value) {
	switch {
	case v.CanFloat():
		a.numbers = append(a.numbers, v.Float())
	case v.CanInt():
		a.numbers = append(a.numbers, float64(v.Int()))
	case v.CanUint():
		a.numbers = append(a.numbers, float64(v.Uint()))
	case v.Kind() == reflect.Bool:
		a.strings = append(a.strings, fmt.Sprint(v))
	case v.Kind() == reflect.String:
		a.strings = append(a.strings, v.String())
	case v.Kind() == reflect.Interface:
		a.add(v.Elem())
	case v.Kind() == reflect.Pointer:
		a.addObject(v.Interface())
	default:
		for i := range v.Len() {
			a.add(v.Index(i))
		}
	}
}

func (a *answer) addObject(object any) {
	switch object := object.(type) {
	case *old.Tensor:
		valueOf(a, object)
	case *tensormap.Map:
		entries := must(object.ToMap())
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			keep(a, name)
			read(a, entries[name])
		}
	default:
		read(a, object.(*tensor.Tensor))
	}
}

// read takes a tensor's values as a Go slice, as its user would.
func read(a *answer, t *tensor.Tensor) {
	switch t.DType() {
	case tensor.Float32:
		keep(a, must(tensor.Values[float32](t)))
	case tensor.Int64:
		keep(a, must(tensor.Values[int64](t)))
	case tensor.Bool:
		keep(a, must(tensor.Values[bool](t)))
	case tensor.String:
		keep(a, must(tensor.Values[string](t)))
	default:
		keep(a, must(tensor.Values[float64](must(tensor.Cast(t, tensor.Float64)))))
	}
}

// tolerance allows for sums taken in another order.
const tolerance = 1e-4

// allowForDepth measures rounding against the largest number. After many layers,
// one that is near zero has as much error as its neighbours.
func (a *answer) allowForDepth() {
	if a == nil {
		return
	}
	for _, x := range a.numbers {
		a.slack = max(a.slack, tolerance*math.Abs(x))
	}
}

func (a *answer) compare(b *answer) error {
	if len(a.numbers) != len(b.numbers) {
		return fmt.Errorf("%d numbers against %d", len(a.numbers), len(b.numbers))
	}
	for i, x := range a.numbers {
		if y := b.numbers[i]; !(math.Abs(x-y) <= a.slack+tolerance*max(0.01, math.Abs(x))) {
			return fmt.Errorf("number %d is %g against %g", i, x, y)
		}
	}
	if !slices.Equal(a.strings, b.strings) {
		return errors.New("the strings differ")
	}
	return nil
}

// agree runs each contender once, and fails unless all give our answer.
func agree(contenders []contender) error {
	var want answer
	contenders[0].answer(&want)
	if len(want.numbers)+len(want.strings) == 0 {
		return errors.New("our answer is empty")
	}
	for _, c := range contenders[1:] {
		if c.answer == nil {
			continue
		}
		var got answer
		c.answer(&got)
		if err := want.compare(&got); err != nil {
			return fmt.Errorf("%s and %s disagree: %w", contenders[0].name, c.name, err)
		}
	}
	return nil
}
