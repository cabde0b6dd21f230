package tensormap

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// FromMap returns a map that borrows the tensors, keyed by their names in sorted order.
func FromMap(tensors map[string]*tensor.Tensor) (*Map, error) {
	m := New()
	m.reserve(len(tensors))
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		if err := m.Set(name, tensors[name]); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// ToMap returns the values by name, as a model's inputs are given. Every key must
// be a scalar string. A map that owns the values only lends them.
func (m *Map) ToMap() (map[string]*tensor.Tensor, error) {
	if err := m.usable(); err != nil {
		return nil, fmt.Errorf("tensormap: to map: %w", err)
	}
	tensors := make(map[string]*tensor.Tensor, m.Len())
	for e := range m.each() {
		if !e.named {
			return nil, fmt.Errorf("tensormap: to map: a key is %s, not a scalar string", e.label())
		}
		tensors[e.key] = e.value
	}
	return tensors, nil
}

// Clone returns a deep copy in Go memory. It outlives the map and its values,
// and needs no Close.
func (m *Map) Clone() (*Map, error) {
	if err := m.usable(); err != nil {
		return nil, fmt.Errorf("tensormap: clone: %w", err)
	}
	entries := m.present()
	for i := range entries {
		e := &entries[i]
		value, err := e.value.Clone()
		if err != nil {
			return nil, fmt.Errorf("tensormap: clone %s: %w", e.label(), err)
		}
		e.key, e.value = strings.Clone(e.key), value
	}
	clone := New()
	clone.replace(entries)
	return clone, nil
}

// StackKeys returns the keys in order along a new first axis, as TensorFlow's
// TensorMapStackKeys does. There must be at least one, and all must have the
// same dtype and shape.
func (m *Map) StackKeys() (*tensor.Tensor, error) {
	if err := m.usable(); err != nil {
		return nil, fmt.Errorf("tensormap: stack keys: %w", err)
	}
	keys := make([]*tensor.Tensor, 0, m.Len())
	for key := range m.All() {
		keys = append(keys, key)
	}
	stacked, err := tensor.Stack(keys...)
	if err != nil {
		return nil, fmt.Errorf("tensormap: stack keys: %w", errors.Unwrap(err))
	}
	return stacked, nil
}

// String lists the first entries, as in {"a": float32[2] [1 2]}.
func (m *Map) String() string {
	const shown = 20
	if err := m.usable(); err != nil {
		return "<" + err.Error() + ">"
	}
	var parts []string
	for e := range m.each() {
		switch {
		case len(parts) == shown:
			return fmt.Sprintf("{%s, ... %d more}", strings.Join(parts, ", "), m.Len()-shown)
		case e.named:
			parts = append(parts, fmt.Sprintf("%.80q: %s", e.key, e.value))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s", e.keyTensor(), e.value))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
