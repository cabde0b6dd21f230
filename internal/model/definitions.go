package model

import (
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Has reports whether the model has a signature.
func (m *Model) Has(key string) bool { return m.signatures[key] != nil }

// SignatureDefs returns the signatures as the model's file has them, or as a file
// would. They must not be modified.
func (m *Model) SignatureDefs() map[string]*tfpb.SignatureDef { return m.file.Meta.SignatureDef }
