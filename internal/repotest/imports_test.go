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

// layers lists the folders from the top down.
var layers = [][]string{
	{"cmd", "examples", "scripts", "internal/soak", "internal/repotest"},
	{"bench"},
	{"tfgocompat"},
	{"serving", "internal/imageinput", "internal/rows", "internal/classes", "internal/filekind"},
	{"internal/serve/rest", "internal/serve/rpc"},
	{"internal/serve/front", "internal/serve/configfile"},
	{"internal/serve/catalog", "internal/serve/metrics"},
	{"internal/serve/servable"},
	{"internal/serve/limits", "internal/serve/statuses", "internal/serve/servingpb", "internal/restjson"},
	{"imagefiles"},
	{"ops", "batch"},
	{"tf"},
	{"internal/model", "internal/graphctx", "internal/bind", "internal/build", "internal/reload"},
	{"internal/optimize"},
	{"internal/savedmodel"},
	{"internal/profile"},
	{"internal/madeup"},
	{"internal/checkpoint"},
	{"internal/variables", "internal/session"},
	{"internal/engine"},
	{"internal/interrupt", "internal/lanes"},
	{"internal/native"},
	{"internal/tfgraph"},
	{"internal/graphdef", "internal/standingpu"},
	{"cbridge"},
	{"internal/sched"},
	{"shmqueue", "internal/codectest"},
	{"tensormap"},
	{"variant", "internal/flat"},
	{"tensor"},
	{"internal/errs", "internal/rawimage", "internal/scratch", "internal/wire"},
	{"internal/storage", "internal/inuse", "internal/lists", "internal/tfpb"},
}

func within(dir string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") })
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, topFolder(dir)) })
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
	for name, imports := range importsByFile(t) {
		dir := path.Dir(name)
		require.GreaterOrEqual(t, layerOf(dir), 0, "%s is in no layer", name)
		for _, imported := range imports {
			local, ok := strings.CutPrefix(imported, module)
			if ok && !strings.HasSuffix(name, "_test.go") && topFolder(local) != topFolder(dir) {
				assert.Greater(t, layerOf(local), layerOf(dir), "%s imports %s", name, local)
			}
		}
	}
}

// topFolder returns the innermost entry of layers that holds dir.
func topFolder(dir string) (top string) {
	for _, folder := range slices.Concat(layers...) {
		if within(dir, folder) && len(folder) > len(top) {
			top = folder
		}
	}
	return top
}

func TestEachInternalPackageIsSmallAndStatesItsJob(t *testing.T) {
	files, lines := readAll(t, ".go"), map[string]int{}
	for name, text := range files {
		if within(name, "internal", "tf") && !strings.HasSuffix(name, "_test.go") && !strings.Contains(text, "// Code generated") {
			lines[path.Dir(name)] += strings.Count(text, "\n")
		}
	}
	for dir, n := range lines {
		assert.LessOrEqual(t, n, 2500, dir)
		assert.Regexp(t, "^// (Package|Command) ", files[dir+"/doc.go"], "%s/doc.go", dir)
	}
}

func TestOnlyCbridgeAndBenchImportC(t *testing.T) {
	for name, imports := range importsByFile(t) {
		if slices.Contains(imports, "C") {
			assert.True(t, within(path.Dir(name), "cbridge", "bench"), `%s imports "C"`, name)
		}
	}
}
