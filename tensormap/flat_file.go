package tensormap

import "fmt"

// OpenFlat maps a file in the flat form into memory, and returns a map that owns
// the mapping as in [AdoptFlat]. Writing to its tensors never changes the file.
// The file may be removed or replaced by a rename, but not cut short or
// rewritten, until the map is closed.
//
// On systems other than Linux and macOS the file is read instead.
func OpenFlat(path string) (*Map, error) {
	data, unmap, err := mapFile(path)
	if err != nil {
		return nil, fmt.Errorf("tensormap: open flat %q: %w", path, err)
	}
	m, err := adoptFlat(data, unmap)
	if err != nil {
		unmap()
		return nil, fmt.Errorf("tensormap: open flat %q: %w", path, err)
	}
	return m, nil
}
