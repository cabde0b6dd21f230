package standingpu

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

//go:embed plugin/plugin.c
var source []byte

// Env builds the plugin, and returns the environment variable that loads it.
//
// Only the wheel has the header for plugins. With another library, the test is
// skipped unless CPATH names a wheel's include folder.
func Env(t testing.TB) string {
	t.Helper()
	library, err := cbridge.Load()
	require.NoError(t, err)
	include := filepath.Join(filepath.Dir(library.Path), "include")
	if _, err := os.Stat(include); err != nil && os.Getenv("CPATH") == "" {
		t.Skip("the stand-in GPU needs the wheel's headers: set CPATH to their folder")
	}
	plugin := filepath.Join(t.TempDir(), "standingpu.so")
	// It opens TensorFlow for itself, because linking against it takes ten seconds.
	compile := exec.Command("cc", "-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-z,lazy", "-I"+include,
		"-DTENSORFLOW="+strconv.Quote(library.Path), "-o", plugin, "-x", "c", "-", "-ldl")
	compile.Stdin = bytes.NewReader(source)
	output, err := compile.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return "LD_PRELOAD=" + plugin
}
