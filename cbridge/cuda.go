package cbridge

import (
	"io/fs"
	"os"
	"path/filepath"
)

// HasCUDA reports whether the library was built for NVIDIA's GPUs.
func (l Library) HasCUDA() bool { return l.ask("_ZN10tensorflow19IsGoogleCudaEnabledEv") == 1 }

// preloadCUSolver opens the cuSOLVER that pip put beside a GPU wheel. The 2.21.0 wheel
// asks for it by name, from a library whose run path lacks its folder, and then skips
// every GPU. If this fails, so does TensorFlow's own try, which logs the reason.
func (l Library) preloadCUSolver() {
	if !l.HasCUDA() {
		return
	}
	dir := filepath.Join(filepath.Dir(l.Path), "..", "nvidia", "cusolver", "lib")
	names, _ := fs.Glob(os.DirFS(dir), "libcusolver.so.*") // only a bad pattern fails
	for _, name := range names {
		if _, err := dlopen("libcuda.so.1", false); err != nil { // with no driver, it would only slow the start
			return
		}
		_, _ = dlopen(filepath.Join(dir, name), false)
	}
}
