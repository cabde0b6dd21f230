package tf

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/native"
)

// LibraryInfo describes the TensorFlow library in use.
type LibraryInfo struct {
	Path    string // the file that was loaded
	Source  string // how it was found
	Version string
}

// Library opens TensorFlow, if nothing has yet, and describes it. An error
// lists the places tried and how to install it.
func Library() (LibraryInfo, error) {
	library, err := cbridge.Load()
	if err != nil {
		return LibraryInfo{}, fmt.Errorf("tf: %w", err)
	}
	return LibraryInfo{Path: library.Path, Source: library.Source, Version: library.Version}, nil
}

// LoadOpLibrary registers the custom ops in a shared library for the life of
// the process, so that graphs which use them can be imported and built.
func LoadOpLibrary(path string) error {
	return wrap(native.LoadLibraries(path), "register ops")
}

// Stats counts what this process holds in TensorFlow, where Go's profilers
// cannot see. All are zero once everything is closed.
type Stats struct {
	// Objects counts graphs, sessions, calls in progress, kept outputs, tensors
	// on devices, and inputs that a model has stored.
	Objects int64
	// Bytes is the size of the tensors among them. It leaves out a model's own
	// weights and the contents of variants, which TensorFlow does not report.
	Bytes int64
	// AbandonedRuns counts runs whose callers have left, and which have not stopped yet.
	AbandonedRuns int64
}

// ReadStats returns the current counts. It is cheap enough for a metrics handler.
func ReadStats() Stats {
	objects, bytes := cbridge.Live()
	return Stats{Objects: objects, Bytes: bytes, AbandonedRuns: engine.AbandonedRuns()}
}
