package wire

import (
	"errors"
	"fmt"
)

// The type names of the variants that have Go types.
const (
	MapType      = "tensorflow::TensorMap"
	ListType     = "tensorflow::TensorList"
	OptionalType = "tensorflow::data::Optional"
)

// ErrVariantKey reports a map key that is a variant.
var ErrVariantKey = errors.New("a variant cannot be a key: in TensorFlow it never matches, even itself")

// ExpectType returns an error unless a variant's type name is want.
func ExpectType(got, want string) error {
	if got != want {
		return fmt.Errorf("the variant is a %.80q, not a %s", got, want)
	}
	return nil
}

// ExpectPairs returns an error unless a map's tensors can be keys and values.
func ExpectPairs(tensors int) error {
	if tensors%2 != 0 {
		return fmt.Errorf("a map needs a value for each key, and this one has an odd number of tensors (%d)", tensors)
	}
	return nil
}

// PrivateKeys is embedded in a map that makes new key tensors to encode, and
// keeps none when it decodes. A snapshot of it can leave out half of its tensors.
type PrivateKeys struct{}

func (PrivateKeys) privateKeys() {}

// HasPrivateKeys reports whether v embeds [PrivateKeys].
func HasPrivateKeys(v any) bool {
	_, ok := v.(interface{ privateKeys() })
	return ok
}
