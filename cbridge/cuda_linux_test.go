package cbridge

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These libraries have the layout of a GPU wheel, and only say what they are.
func TestCUSolverBesideAGPUWheelIsOpenedIfThereIsADriver(t *testing.T) {
	place := func(path, source string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.Rename(filepath.Join(compileLibrary(t, source), libraryNames[1]), path))
	}
	packages, driver := t.TempDir(), t.TempDir()
	place(filepath.Join(driver, "libcuda.so.1"), "int unused;")
	place(filepath.Join(packages, "nvidia/cusolver/lib/libcusolver.so.11"), `
		long write(int, const void *, unsigned long);
		__attribute__((constructor)) void opened(void) { write(1, "cuSOLVER", 8); }`)
	for folder, hasCUDA := range map[string]string{"gpu": "1", "cpu": "0"} {
		place(filepath.Join(packages, folder, libraryNames[0]), `
			const char *TF_Version(void) { return "2.21.0"; }
			_Bool _ZN10tensorflow19IsGoogleCudaEnabledEv(void) { return `+hasCUDA+`; }`)
	}
	gpu, cpu := libraryVariable+"="+filepath.Join(packages, "gpu"), libraryVariable+"="+filepath.Join(packages, "cpu")
	assert.Contains(t, loadInChild(t, "", gpu, "LD_LIBRARY_PATH="+driver), "cuSOLVER")
	assert.NotContains(t, loadInChild(t, "", cpu, "LD_LIBRARY_PATH="+driver), "cuSOLVER")
	if _, err := dlopen("libcuda.so.1", false); err != nil {
		assert.NotContains(t, loadInChild(t, "", gpu), "cuSOLVER")
	}
}
