package main

import (
	"archive/zip"
	"bufio"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakePip puts a python3 on PATH that runs script, then "downloads" a wheel of these files.
// It returns the folder of the per-user install. CI's own set-up uses the real pip and conda.
func fakePip(t *testing.T, script string, files ...string) string {
	t.Helper()
	var wheel bytes.Buffer
	w := zip.NewWriter(&wheel)
	for _, name := range files {
		f, err := w.Create(name)
		require.NoError(t, err)
		_, err = f.Write([]byte(name))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	t.Setenv("WHEEL", tempFile(t, "wheel", wheel.Bytes()))
	pip := tempFile(t, "python3", []byte("#!/bin/sh\n[ $3 = download ] || exit 0\n"+script+"\ncp \"$WHEEL\" \"$TMPDIR/t.whl\"\n"))
	require.NoError(t, os.Chmod(pip, 0o700))
	t.Setenv("PATH", filepath.Dir(pip)+":"+os.Getenv("PATH"))
	t.Setenv("TENSORBRIDGE_LIB", "")
	t.Setenv("XDG_DATA_HOME", filepath.Join(t.TempDir(), "my [data]"))
	return filepath.Join(os.Getenv("XDG_DATA_HOME"), "tensorbridge")
}

const wheelLibrary = "tensorflow/libtensorflow_cc.so.2"

func installedVersion(t *testing.T, dir string) string {
	t.Helper()
	target, err := os.Readlink(filepath.Join(dir, "tensorflow"))
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(dir, wheelLibrary))
	return filepath.Base(filepath.Dir(target))
}

func TestInstallKeepsOnlyTheLibrariesAndCHeaders(t *testing.T) {
	kept := []string{wheelLibrary, "tensorflow/include/tensorflow/c/c_api.h", "tensorflow.libs/libomp.so"}
	dir := fakePip(t, "", append(kept, "tensorflow/python/ops.py", "tensorflow/include/Eigen/Core")...)
	assert.Empty(t, succeed(t, "", "install"))
	assert.Equal(t, "wheel-2.21.0", installedVersion(t, dir))

	var found []string
	require.NoError(t, fs.WalkDir(os.DirFS(dir+"/versions/wheel-2.21.0"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found = append(found, name)
		}
		return err
	}))
	assert.ElementsMatch(t, append(kept, "complete"), found)
}

func TestGoingBackToAnInstalledVersionDownloadsNothing(t *testing.T) {
	fakePip(t, "", wheelLibrary)
	t.Chdir(t.TempDir())
	assert.Contains(t, invoke("", "install", "--dir", "here").stderr, "set TENSORBRIDGE_LIB")
	succeed(t, "", "install", "--dir", "here", "--version", "2.20.0")
	assert.Equal(t, "wheel-2.20.0", installedVersion(t, "here"))
	fakePip(t, "exit 1")
	succeed(t, "", "install", "--dir", "here")
	assert.Equal(t, "wheel-2.21.0", installedVersion(t, "here"))
}

func TestFailedInstallLeavesTheEarlierOne(t *testing.T) {
	dir := fakePip(t, "", wheelLibrary)
	succeed(t, "", "install")
	for _, c := range []struct {
		script, want string
		files        []string
	}{
		{"echo no such release; exit 1", "no such release", nil},
		{"WHEEL=$0", "not a valid zip", nil},
		{"", "holds no C library", []string{"tensorflow/__init__.py"}},
		{"", "escapes", []string{wheelLibrary, "tensorflow.libs/../../outside"}},
	} {
		fakePip(t, c.script, c.files...)
		r := invoke("", "install", "--dir", dir, "--version", "2.20.0")
		assert.Equal(t, exitFailure, r.code)
		assert.Contains(t, r.stderr, c.want)
		assert.Equal(t, "wheel-2.21.0", installedVersion(t, dir))
		assert.NoDirExists(t, dir+"/versions/wheel-2.20.0")
	}
}

func TestSecondInstallWaitsAndOutlivesAnInterruptedFirst(t *testing.T) {
	start := func(line string) (*os.Process, func() int) {
		cmd := process(t, "", "install")
		log, err := cmd.StderrPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), line); {
			require.True(t, lines.Scan(), "it ended before saying %q", line)
		}
		return cmd.Process, func() int { _ = cmd.Wait(); return cmd.ProcessState.ExitCode() }
	}
	dir := fakePip(t, `[ -z "$STALL" ] || { echo stalled; exec sleep 60; }`, wheelLibrary)
	t.Setenv("STALL", "1")
	first, firstCode := start("stalled")
	t.Setenv("STALL", "")
	_, secondCode := start("Waiting for another install")

	require.NoError(t, first.Signal(syscall.SIGTERM))
	assert.Equal(t, exitSignal+int(syscall.SIGTERM), firstCode())
	assert.Zero(t, secondCode())
	assert.Equal(t, "wheel-2.21.0", installedVersion(t, dir))
}

func TestInstallRefusesWhatItCannotDo(t *testing.T) {
	dir := fakePip(t, "", wheelLibrary)
	refuses := func(code int, args, want string) {
		r := invoke("", strings.Fields("install "+args)...)
		assert.Equal(t, code, r.code, args)
		assert.Contains(t, r.stderr, want)
	}
	refuses(exitUsage, "--from apt", "wheel or conda")
	refuses(exitUsage, "--version ../2.21.0", "looks like 2.21.0")
	refuses(exitUsage, "--version 2.13.1", "2.15.0 or later")
	refuses(exitUsage, "--dir=", "--dir needs a value")
	assert.NoDirExists(t, dir)

	t.Setenv("PATH", t.TempDir())
	refuses(exitFailure, "", "found no pip")
	refuses(exitFailure, "--from wheel", "needs python3 and pip")
	refuses(exitFailure, "--from conda", "needs micromamba")
	require.NoError(t, os.Mkdir(dir+"/tensorflow", 0o700))
	refuses(exitFailure, "--from wheel", "move it away")
}
