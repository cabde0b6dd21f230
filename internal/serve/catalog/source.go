package catalog

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
)

// Source says where a model's versions are, and which to serve. It converts to
// serving.Model, which documents it.
type Source struct {
	Name     string
	Dir      string
	Latest   int
	All      bool
	Specific []int64
	Labels   map[string]int64
}

func checkName(name string) error {
	if name == "" || !utf8.ValidString(name) {
		return statuses.Invalidf("a model's name cannot be %q", name)
	}
	return nil
}

// checked returns a copy that shares nothing with s.
func (s Source) checked() (Source, error) {
	err := checkName(s.Name)
	switch {
	case err != nil:
		return s, err
	case s.Dir == "":
		return s, statuses.Invalidf("model %q has no folder", s.Name)
	case strings.Contains(s.Dir, "://"):
		return s, statuses.Invalidf("model %q: only local folders are supported, so copy or mount %s first", s.Name, s.Dir)
	case s.Latest < 0 || s.Latest > 0 && s.All || len(s.Specific) > 0 && (s.Latest > 0 || s.All):
		return s, statuses.Invalidf("model %q must serve just one of: a number of the latest versions, all, or specific ones", s.Name)
	}
	s.Specific, s.Labels = slices.Clone(s.Specific), maps.Clone(s.Labels)
	s.Dir, err = filepath.Abs(s.Dir)
	return s, err
}

// plainVersion is the number of a SavedModel that is not in a folder of versions.
const plainVersion = 1

// folders returns the folder of each version.
func (s Source) folders() (map[int64]string, error) {
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return nil, err
	}
	folders, plain := map[int64]string{}, false
	for _, entry := range entries {
		plain = plain || strings.HasPrefix(entry.Name(), "saved_model.pb")
		if number, err := strconv.ParseUint(entry.Name(), 10, 63); err == nil && !entry.Type().IsRegular() {
			folders[int64(number)] = filepath.Join(s.Dir, entry.Name())
		}
	}
	switch {
	case len(folders) > 0:
		return folders, nil
	case plain:
		return map[int64]string{plainVersion: s.Dir}, nil
	}
	return nil, errs.Statusf(errs.NotFound, "%s holds neither a SavedModel nor numbered versions, such as 1/saved_model.pb", s.Dir)
}

// candidates returns the versions that could be served, from the highest, and how many of them should be.
func (s Source) candidates(folders map[int64]string) (numbers []int64, count int) {
	numbers = slices.Sorted(maps.Keys(folders))
	slices.Reverse(numbers)
	if len(s.Specific) > 0 {
		numbers = slices.DeleteFunc(numbers, func(n int64) bool { return !slices.Contains(s.Specific, n) })
	} else if !s.All {
		return numbers, min(max(s.Latest, 1), len(numbers))
	}
	return numbers, len(numbers)
}

// checkLabels refuses a label for a version that is not served, and is not about to be.
func (s Source) checkLabels(now *table) error {
	folders, _ := s.folders() // with none, no label is right
	numbers, count := s.candidates(folders)
	for label, number := range s.Labels {
		if now.versions[number] == nil && !slices.Contains(numbers[:count], number) {
			return errs.Statusf(errs.FailedPrecondition,
				"Request to assign label to version %d of model %s, which is not currently available for inference (label %q)", number, s.Name, label)
		}
	}
	return nil
}

// stamp tells whether a version's files have changed.
type stamp struct {
	dir          string
	files, bytes int64
	modified     int64 // a sum, so that any file's time counts
}

func stampOf(dir string) stamp {
	s, root := stamp{dir: dir}, os.DirFS(dir)
	for _, part := range []string{"saved_model.pb", "saved_model.pbtxt", "variables", "assets", "assets.extra"} {
		// A file that cannot be read is left out, and loading says what is wrong.
		_ = fs.WalkDir(root, part, func(path string, _ fs.DirEntry, _ error) error {
			if info, err := fs.Stat(root, path); err == nil && !info.IsDir() {
				s.files, s.bytes, s.modified = s.files+1, s.bytes+info.Size(), s.modified+info.ModTime().UnixNano()
			}
			return nil
		})
	}
	return s
}

var errStillCopying = errors.New("its files changed while it was loading")

// supersedes reports whether a version that was loaded at old should be loaded again.
// A numbered version is taken never to change, unless it had not been copied in full.
func (s stamp) supersedes(old stamp, plain bool) bool {
	return s.dir != old.dir || s.files > old.files || s.bytes > old.bytes || plain && s != old
}
