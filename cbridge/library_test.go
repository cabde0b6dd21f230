package cbridge

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A process loads TensorFlow only once, so each search runs in a child.
func TestMain(m *testing.M) {
	if os.Getenv("TENSORBRIDGE_TEST_LOAD") == "" {
		os.Exit(m.Run())
	}
	if os.Getenv("TENSORBRIDGE_TEST_LAZY") != "" {
		BindLazily()
	}
	library, err := Load()
	fmt.Printf("path=%s source=%s shared=%t level=%s error=%v\n",
		library.Path, library.Source, library.Shared, os.Getenv("TF_CPP_MIN_LOG_LEVEL"), err)
}

func loadInChild(t *testing.T, dir string, env ...string) string {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	child := exec.Command(self)
	child.Dir, child.Env = dir, append(env, "TENSORBRIDGE_TEST_LOAD=1", "GORACE=atexit_sleep_ms=0")
	output, err := child.Output()
	require.NoError(t, err)
	return string(output)
}

func realLibrary(t *testing.T) string {
	library, err := Load()
	require.NoError(t, err)
	return library.Path
}

// linkLibrary puts a link to the real library in a new folder under root.
func linkLibrary(t *testing.T, root, folder string) string {
	dir := filepath.Join(root, folder)
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.Symlink(realLibrary(t), filepath.Join(dir, libraryNames[0])))
	return dir
}

// firstFound returns the first place under root that has a library.
func firstFound(root string, env map[string]string) string {
	for _, p := range searchPlaces(func(name string) string { return env[name] }) {
		for _, path := range p.paths {
			inside, err := filepath.Rel(root, path)
			if err == nil && filepath.IsLocal(inside) && len(place{paths: []string{path}, packages: p.packages}.files()) > 0 {
				return p.source + ": " + inside
			}
		}
	}
	return ""
}

func TestSearchGoesInTheDocumentedOrder(t *testing.T) {
	root := t.TempDir()
	env := map[string]string{
		"HOME": filepath.Join(root, "home"), "LD_LIBRARY_PATH": filepath.Join(root, "ld"), "DYLD_LIBRARY_PATH": filepath.Join(root, "ld"),
		"CONDA_PREFIX": filepath.Join(root, "conda"), "VIRTUAL_ENV": filepath.Join(root, "v[env]"),
		"PATH": filepath.Join(root, "pyenv", "shims"),
	}
	assert.Empty(t, firstFound(root, env))
	for _, step := range [][2]string{ // from last to first
		{"home/.local/lib/python3.12/site-packages/tensorflow", "pip's tensorflow package: home/.local"},
		{"pyenv/versions/3.11.7/lib/python3.11/site-packages/tensorflow", "pip's tensorflow package: pyenv"},
		{"ld", "the system's libraries: ld"},
		{"home/.local/share/tensorbridge/tensorflow/lib", "the per-user install: home/.local/share/tensorbridge/tensorflow"},
		{"conda/lib/python3.12/site-packages/tensorflow", "pip's package in the conda environment: conda"},
		{"conda/lib", "the conda environment: conda/lib"},
		{"v[env]/lib64/python3.11/dist-packages/tensorflow", "the virtual environment: v[env]"},
	} {
		linkLibrary(t, root, step[0])
		assert.Equal(t, step[1], firstFound(root, env))
	}
}

func TestSearchNeverLooksInTheCurrentFolder(t *testing.T) {
	for _, value := range []string{"", ".", "lib", "/nowhere:", ":/nowhere"} {
		for _, p := range searchPlaces(func(name string) string {
			if name == libraryVariable {
				return ""
			}
			return value
		}) {
			for _, path := range p.paths {
				assert.True(t, filepath.IsAbs(path), path)
			}
			assert.False(t, p.byName && value != "", "the loader would be asked with the path %q", value)
		}
	}
}

func TestLibraryVariableTakesAFileOrAFolderThroughLinks(t *testing.T) {
	dir := linkLibrary(t, t.TempDir(), "links")
	want := "path=" + realLibrary(t) + " source=TENSORBRIDGE_LIB shared=false level=%s error=<nil>\n"
	assert.Equal(t, fmt.Sprintf(want, "1"), loadInChild(t, "", libraryVariable+"="+dir))
	assert.Equal(t, fmt.Sprintf(want, "2"), loadInChild(t, dir, libraryVariable+"="+libraryNames[0], "TF_CPP_MIN_LOG_LEVEL=2"))
}

func TestCopyAlreadyInTheProcessComesFirst(t *testing.T) {
	assert.Contains(t, loadInChild(t, "", "LD_PRELOAD="+realLibrary(t), libraryVariable+"=/nowhere"),
		"source=already in the process shared=true")
}

func TestWrongLibraryVariableIsAnErrorThatSaysWhatToDo(t *testing.T) {
	data := t.TempDir()
	linkLibrary(t, data, "tensorbridge/tensorflow")
	assert.Contains(t, loadInChild(t, "", "XDG_DATA_HOME="+data), "source=the per-user install")

	junk := filepath.Join(data, "junk.so")
	require.NoError(t, os.WriteFile(junk, []byte("not a library"), 0o600))
	for path, want := range map[string]string{"/nowhere": "no library in /nowhere", junk: junk + ": "} {
		output := loadInChild(t, "", "XDG_DATA_HOME="+data, libraryVariable+"="+path)
		assert.Contains(t, output, want)
		assert.Contains(t, output, "`tensorbridge install`")
	}
}

// These libraries only name a version: the loader must refuse them unused.
func TestUnsuitableLibraryIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		`const char *TF_Version(void) { return "2.9.1"; }`:  "is TensorFlow 2.9.1, and tensorbridge needs 2.15.0 or later",
		`const char *TF_Version(void) { return "2.30.0"; }`: "(TensorFlow 2.30.0) lacks TF_",
		`int other;`: "does not hold TensorFlow's C API",
	} {
		assert.Contains(t, loadInChild(t, "", libraryVariable+"="+compileLibrary(t, source)), want)
	}
}

func TestMissingDependencyFailsTheLoadUnlessBindingIsLazy(t *testing.T) {
	found := libraryVariable + "=" + compileLibrary(t, `
		void absent(void);
		void unused(void) { absent(); }
		const char *TF_Version(void) { return "2.9.1"; }`)
	assert.Contains(t, loadInChild(t, "", found), "undefined symbol: absent")
	assert.Contains(t, loadInChild(t, "", found, "TENSORBRIDGE_TEST_LAZY=1"), "is TensorFlow 2.9.1")
}

func compileLibrary(t *testing.T, source string) (dir string) {
	dir = t.TempDir()
	file, library := filepath.Join(dir, "library.c"), filepath.Join(dir, libraryNames[1])
	require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
	require.NoError(t, exec.Command("cc", "-shared", "-fPIC", "-Wl,-z,lazy", "-o", library, file).Run())
	return dir
}

func TestLibraryNamesOnMacOS(t *testing.T) {
	assert.Equal(t, "libtensorflow_cc.2.dylib", namesOn("darwin")[0])
}
