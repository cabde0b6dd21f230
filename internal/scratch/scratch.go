package scratch

import (
	"reflect"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Value stands for Nested as the argument of tensor.Of. The result is valid until
// the Value is used again.
type Value struct {
	Nested reflect.Value
	memory []byte
}

// Alloc returns n aligned bytes, to be overwritten.
func (v *Value) Alloc(n int) []byte {
	// Replace a buffer that is far too large, or one large input would keep it for good.
	const slack = 1 << 20
	if n > len(v.memory) || len(v.memory) > 4*n+slack {
		v.memory = storage.AllocDirty(n)
	}
	return v.memory[:n:n]
}
