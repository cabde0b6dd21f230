//go:build cgo

package repotest

import (
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goBlock = regexp.MustCompile("(?ms)^[ \t]*```go(?:lang)?[ \t]*\n(.*?)^[ \t]*```")

// unindent drops indentation and blank lines, and puts a line break at each end.
func unindent(code string) string {
	var out strings.Builder
	out.WriteByte('\n')
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			out.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return out.String()
}

// A Go block in a Markdown file is a copy of lines from a compiled file, or a
// whole file, which is compiled here.
func TestGoCodeInTheManualCompiles(t *testing.T) {
	var compiled []string
	for _, text := range readAll(t, ".go") {
		if code := unindent(text); !strings.Contains(code, "\n//go:build ignore\n") {
			compiled = append(compiled, code)
		}
	}
	var programs []string
	for name, text := range readAll(t, ".md") {
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			code, line := text[at[2]:at[3]], 1+strings.Count(text[:at[2]], "\n")
			lines := unindent(code)
			if slices.ContainsFunc(compiled, func(file string) bool { return strings.Contains(file, lines) }) {
				continue
			}
			_, err := parser.ParseFile(token.NewFileSet(), name, code, parser.PackageClauseOnly)
			if assert.NoError(t, err, "%s:%d is neither a whole file nor a copy of lines in a .go file:\n%s", name, line, code) {
				programs = append(programs, fmt.Sprintf("//line %s:%d\n%s", name, line, code))
			}
		}
	}
	if len(programs) > 0 {
		compile(t, programs)
	}
}

// compile builds each program as a package of the main module, which sees them
// through an overlay.
func compile(t *testing.T, programs []string) {
	t.Helper()
	repo, err := filepath.Abs(root)
	require.NoError(t, err)
	scratch, replace := t.TempDir(), map[string]string{}
	overlay := filepath.Join(scratch, "overlay.json")
	// list -export compiles and does not link.
	args := []string{"list", "-export", "-overlay", overlay}
	for i, code := range programs {
		dir, file := fmt.Sprintf("./docs/block%d", i), filepath.Join(scratch, fmt.Sprintf("%d.go", i))
		require.NoError(t, os.WriteFile(file, []byte(code), 0o600))
		replace[filepath.Join(repo, dir, "block.go")] = file
		args = append(args, dir)
	}
	config, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, config, 0o600))

	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = repo
	output, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
