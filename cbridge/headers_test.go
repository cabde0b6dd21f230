package cbridge

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func includeDir(t *testing.T) string {
	library, err := Load()
	require.NoError(t, err)
	for _, relative := range []string{"include", "../include"} {
		dir := filepath.Join(filepath.Dir(library.Path), relative)
		if _, err := os.Stat(filepath.Join(dir, "tensorflow", "c", "c_api.h")); err == nil {
			return dir
		}
	}
	require.FailNow(t, "no headers beside "+library.Path)
	return ""
}

// probe builds and runs testdata/probe.c.
func probe(t *testing.T, flags ...string) string {
	program := filepath.Join(t.TempDir(), "probe")
	output, err := exec.Command("cc", append(flags, "-I.", "-o", program, "testdata/probe.c")...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	output, err = exec.Command(program).Output()
	require.NoError(t, err)
	return string(output)
}

func TestDeclarationsMatchTheRealHeaders(t *testing.T) {
	assert.Equal(t, probe(t, "-DREAL_HEADERS", "-I"+includeDir(t)), probe(t))
}

func TestOutputHasTheLayoutOfTFOutput(t *testing.T) {
	var o Output
	assert.Equal(t, unsafe.Sizeof(o.native()), unsafe.Sizeof(o))
	assert.Equal(t, unsafe.Offsetof(o.native().index), unsafe.Offsetof(o.Index))
}
