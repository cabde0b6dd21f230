package npy

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	extension = ".npy"
	// maxExpansion is the most that deflate can expand its input.
	maxExpansion = 1032
	// zipEpoch is 1980-01-01 as an MS-DOS date. A fixed one keeps output repeatable.
	zipEpoch = 1<<5 | 1
)

// ReadArchive reads every array of a .npz file of size bytes, compressed or not.
// Members whose names do not end in ".npy" are ignored.
func ReadArchive(r io.ReaderAt, size int64) (map[string]*tensor.Tensor, error) {
	members, err := listArrays(r, size)
	if err != nil {
		return nil, fmt.Errorf("npy: read archive: %w", err)
	}
	arrays := make(map[string]*tensor.Tensor, len(members))
	for _, member := range members {
		name := strings.TrimSuffix(member.Name, extension)
		if arrays[name] != nil {
			return nil, fmt.Errorf("npy: read archive: two arrays are named %q", name)
		}
		if arrays[name], err = readMember(member); err != nil {
			return nil, fmt.Errorf("npy: read archive: array %q: %w", name, err)
		}
	}
	return arrays, nil
}

// listArrays returns the members to read, if the archive can really hold them
// and they fit in memory together.
func listArrays(r io.ReaderAt, size int64) ([]*zip.File, error) {
	archive, err := zip.NewReader(r, size)
	// Names are only map keys here, so none is insecure.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader) // faster than the standard one
	var members []*zip.File
	stored, memory := uint64(size), uint64(storage.MaxAlloc())
	for _, member := range archive.File {
		// The archiver of macOS adds a "._" file under __MACOSX for each real one.
		if !strings.HasSuffix(member.Name, extension) || strings.HasPrefix(member.Name, "__MACOSX/") {
			continue
		}
		if member.CompressedSize64 > stored || member.UncompressedSize64/maxExpansion > member.CompressedSize64 {
			return nil, fmt.Errorf("member %q claims more bytes than the archive holds", member.Name)
		}
		if member.UncompressedSize64 > memory {
			return nil, fmt.Errorf("the arrays are too large: the limit on this machine is %d bytes", storage.MaxAlloc())
		}
		stored -= member.CompressedSize64
		memory -= member.UncompressedSize64
		members = append(members, member)
	}
	if len(members) == 0 && len(archive.File) > 0 {
		return nil, fmt.Errorf("the archive has no .npy files; its first member is %q", archive.File[0].Name)
	}
	return members, nil
}

func readMember(member *zip.File) (*tensor.Tensor, error) {
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	t, err := read(r, int64(member.UncompressedSize64))
	if err != nil {
		return nil, err
	}
	// The checksum is compared only at the member's end.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return nil, err
	}
	return t, nil
}

// WriteArchive writes arrays as an uncompressed .npz file, in order of name.
// Each is stored as by [Write]. If any cannot be stored, nothing is written.
func WriteArchive(w io.Writer, arrays map[string]*tensor.Tensor) error {
	names := slices.Sorted(maps.Keys(arrays))
	headers := make([]header, len(names))
	for i, name := range names {
		var err error
		if headers[i], err = describeMember(name, arrays[name]); err != nil {
			return fmt.Errorf("npy: write archive: array %.100q: %w", name, err)
		}
	}
	archive := zip.NewWriter(w)
	for i, name := range names {
		if err := writeMember(archive, name, headers[i], arrays[name]); err != nil {
			return fmt.Errorf("npy: write archive: array %q: %w", name, err)
		}
	}
	if err := archive.Close(); err != nil {
		return fmt.Errorf("npy: write archive: %w", err)
	}
	return nil
}

func describeMember(name string, t *tensor.Tensor) (header, error) {
	if err := checkName(name); err != nil {
		return header{}, err
	}
	return describe(t)
}

func writeMember(archive *zip.Writer, name string, h header, t *tensor.Tensor) error {
	member, err := archive.CreateHeader(&zip.FileHeader{Name: name + extension, ModifiedDate: zipEpoch})
	if err != nil {
		return err
	}
	return writeArray(member, h, t)
}

// checkName refuses a name that NumPy would read back as another, or that would
// leave the folder in which the archive is unzipped.
func checkName(name string) error {
	parts := strings.Split(strings.ReplaceAll(name, `\`, "/")+extension, "/")
	switch {
	case !utf8.ValidString(name) || strings.Contains(name, "\x00"):
		return errors.New("a name must be UTF-8 without NUL")
	case len(name)+len(extension) > math.MaxUint16:
		return errors.New("the name is too long for a zip archive")
	case parts[0] == "" || slices.Contains(parts, ".."):
		return errors.New("a name cannot start with a slash or contain a .. folder")
	}
	return nil
}
