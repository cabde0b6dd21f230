package tensormap

import (
	"errors"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errNilMap = errors.New("nil map")

// Map maps tensors to tensors, as tensorflow::TensorMap does, and keeps its
// entries in insertion order. Two keys are equal when their dtypes, shapes and
// bytes are. The zero Map is empty and ready to use.
//
// Any number of goroutines may read or close a Map at once. A change must not
// overlap with any other use.
type Map struct {
	keysArePrivate //nolint:unused // package variant looks for its method
	table
	owned  *flat.Directory // closed by Close, whether or not its tensors are still values
	closed atomic.Bool
}

// keysArePrivate keeps the embedded field unexported.
type keysArePrivate = wire.PrivateKeys //nolint:unused // embedded in Map

// New returns an empty map.
func New() *Map { return new(Map) }

// usable returns an error for a nil or closed map.
func (m *Map) usable() error {
	switch {
	case m == nil:
		return errNilMap
	case m.closed.Load():
		return tensor.ErrClosed
	}
	return nil
}

// Len returns the number of entries, which is 0 after Close.
func (m *Map) Len() int {
	if m.usable() != nil {
		return 0
	}
	return m.len()
}

// Insert sets the value of a key. A key that is already there keeps its place
// in the order. The map copies the key and borrows the value, which it never
// closes. A variant cannot be a key.
func (m *Map) Insert(key, value *tensor.Tensor) error {
	e, err := newEntry(key, value)
	if err != nil {
		return fmt.Errorf("tensormap: insert: key: %w", err)
	}
	return m.put("insert", e)
}

// Set is [Map.Insert] with a scalar string as the key.
func (m *Map) Set(name string, value *tensor.Tensor) error {
	return m.put("set", entry{key: name, named: true, value: value})
}

func (m *Map) put(verb string, e entry) error {
	if err := m.usable(); err != nil {
		return fmt.Errorf("tensormap: %s %s: %w", verb, e.label(), err)
	}
	if err := e.checkValue(); err != nil {
		return fmt.Errorf("tensormap: %s %s: %w", verb, e.label(), err)
	}
	if taken := m.add(e); taken != nil {
		taken.value = e.value
	}
	return nil
}

// checkValue returns an error for a nil or closed value.
func (e entry) checkValue() error {
	value := (*storage.Array)(e.value)
	if err := value.AcquireAny(); err != nil {
		return fmt.Errorf("value: %w", err)
	}
	value.Release()
	return nil
}

// Lookup returns the value of a key. A map that owns the value only lends it,
// until [Map.Close].
func (m *Map) Lookup(key *tensor.Tensor) (*tensor.Tensor, bool) {
	if m.usable() != nil {
		return nil, false
	}
	value := m.valueAt(m.findTensor(key))
	return value, value != nil
}

// Get is [Map.Lookup] with a scalar string as the key.
func (m *Map) Get(name string) (*tensor.Tensor, bool) {
	if m.usable() != nil {
		return nil, false
	}
	value := m.valueAt(m.find(name, true))
	return value, value != nil
}

// Has reports whether the map has a key.
func (m *Map) Has(key *tensor.Tensor) bool {
	_, ok := m.Lookup(key)
	return ok
}

// Erase removes a key, and reports whether the map had it.
func (m *Map) Erase(key *tensor.Tensor) bool {
	return m.usable() == nil && m.erase(m.findTensor(key))
}

// Delete is [Map.Erase] with a scalar string as the key.
func (m *Map) Delete(name string) bool {
	return m.usable() == nil && m.erase(m.find(name, true))
}

// All iterates over the keys and values in order. Each key is a new tensor. The
// loop may change the map: it does not visit entries that it has erased.
func (m *Map) All() iter.Seq2[*tensor.Tensor, *tensor.Tensor] {
	return func(yield func(key, value *tensor.Tensor) bool) {
		if m.usable() == nil {
			m.each()(func(e entry) bool { return yield(e.keyTensor(), e.value) })
		}
	}
}

// Named is [Map.All] for the entries whose keys are scalar strings. It skips
// the others, and allocates nothing.
func (m *Map) Named() iter.Seq2[string, *tensor.Tensor] {
	return func(yield func(string, *tensor.Tensor) bool) {
		if m.usable() == nil {
			m.each()(func(e entry) bool { return !e.named || yield(e.key, e.value) })
		}
	}
}

// Close ends the map and closes the tensors that it owns, never those that were
// inserted. Only a map that owns foreign memory needs it, such as one from a
// queue. Afterwards the map reads as empty, and methods that can fail return
// [tensor.ErrClosed]. Close can be repeated. Its only error is a panic in a
// release callback.
func (m *Map) Close() error {
	if m == nil || !m.closed.CompareAndSwap(false, true) {
		return nil
	}
	if err := m.owned.Close(); err != nil {
		return fmt.Errorf("tensormap: close: %w", err)
	}
	return nil
}
