package repotest

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// readAll returns the text of each file with the extension, by its path from
// the root. Like the go command, it leaves out testdata and hidden folders.
func readAll(t *testing.T, extension string) map[string]string {
	t.Helper()
	repo, files := os.DirFS(root), map[string]string{}
	require.NoError(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (base == "testdata" || name == "dist" || strings.ContainsAny(base[:1], "._")):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != extension:
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		files[name] = string(text)
		return err
	}))
	return files
}
