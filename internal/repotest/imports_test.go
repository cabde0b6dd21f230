package repotest

import (
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/tensorbridge/tensorbridge/"

// layers lists the folders from the top down. The other packages in internal/
// have no layer: what they import counts as imported by whoever uses them.
var layers = [][]string{
	{"cmd", "examples", "scripts"},
	{"tfgocompat", "bench"},
	{"tf"},
	{"cbridge"},
	{"shmqueue"},
	{"tensormap"},
	{"variant"},
	{"tensor"},
	{"internal/storage"},
}

func within(dir string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") })
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(dir, folders...) })
}

// importsByFile ignores build constraints, so it sees every platform's files.
func importsByFile(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	for name, text := range readAll(t, ".go") {
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			imports[name] = append(imports[name], strings.Trim(spec.Path.Value, `"`))
		}
	}
	require.NotEmpty(t, imports)
	return imports
}

func TestImportsPointOnlyDown(t *testing.T) {
	graph := map[string][]string{}
	for name, imports := range importsByFile(t) {
		dir := path.Dir(name)
		assert.True(t, layerOf(dir) >= 0 || within(dir, "internal") || dir == ".", "%s is in no layer", name)
		for _, imported := range imports {
			if local, ok := strings.CutPrefix(imported, module); ok && !strings.HasSuffix(name, "_test.go") {
				graph[dir] = append(graph[dir], local)
			}
		}
	}
	var check func(chain []string)
	check = func(chain []string) {
		for _, next := range graph[chain[len(chain)-1]] {
			longer := append(slices.Clone(chain), next)
			if layer := layerOf(next); layer >= 0 {
				assert.GreaterOrEqual(t, layer, layerOf(chain[0]), "%s points up", strings.Join(longer, " imports "))
			} else if !slices.Contains(chain, next) {
				check(longer)
			}
		}
	}
	for dir := range graph {
		if layerOf(dir) >= 0 {
			check([]string{dir})
		}
	}
}

func TestOnlyCbridgeAndBenchImportC(t *testing.T) {
	for name, imports := range importsByFile(t) {
		if slices.Contains(imports, "C") {
			assert.True(t, within(path.Dir(name), "cbridge", "bench"), `%s imports "C"`, name)
		}
	}
}
