package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/zip"
)

// installSources holds, for each value of --from, its default version and how it makes dest/tensorflow.
var installSources = map[string]struct {
	version string
	fetch   func(in *installer, ctx context.Context, dest string) error
}{
	"wheel": {"2.21.0", (*installer).fromWheel},
	"conda": {"2.19.1", (*installer).fromConda},
}

const pipAdvice = "on Debian or Ubuntu: apt-get install python3-pip"

func availableSource(ctx context.Context) (string, error) {
	if exec.CommandContext(ctx, "python3", "-m", "pip", "--version").Run() == nil {
		return "wheel", nil
	}
	if condaTool() != "" {
		return "conda", nil
	}
	return "", fmt.Errorf("found no pip, micromamba, mamba or conda to download with (%s)", pipAdvice)
}

func condaTool() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

// tool returns a command whose output goes to the log, and which has time to tidy up when it is stopped.
func (in *installer) tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = in.log, in.log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (in *installer) fromConda(ctx context.Context, dest string) error {
	name := condaTool()
	if name == "" {
		return errors.New("--from conda needs micromamba, mamba or conda on PATH")
	}
	build := "cpu*"
	if in.version == "2.19.1" {
		build = "cpu*_54" // the later build, _55, cannot load a SavedModel
	}
	in.say("Installing libtensorflow %s from conda-forge", in.version)
	if err := in.tool(ctx, name, "create", "--yes", "--prefix", filepath.Join(dest, "tensorflow"),
		"--override-channels", "--channel", "conda-forge", "libtensorflow="+in.version+"="+build).Run(); err != nil {
		return fmt.Errorf("install libtensorflow %s with %s: %w", in.version, name, err)
	}
	return nil
}

func (in *installer) fromWheel(ctx context.Context, dest string) error {
	name := "tensorflow"
	if runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
		name = "tensorflow-cpu"
	}
	download := filepath.Join(dest, "download")
	if err := os.Mkdir(download, 0o777); err != nil {
		return err
	}
	in.say("Downloading the %s %s wheel", name, in.version)
	// The libraries need no Python, so any version of it can fetch the wheel that was built for 3.11.
	pip := in.tool(ctx, "python3", "-m", "pip", "download", "--no-deps", "--only-binary=:all:",
		"--python-version", "3.11", "--dest", download, name+"=="+in.version)
	pip.Env = append(os.Environ(), "TMPDIR="+download) // /tmp may be too small
	if err := pip.Run(); errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("--from wheel needs python3 and pip (%s)", pipAdvice)
	} else if err != nil {
		return fmt.Errorf("download %s %s with pip: %w", name, in.version, err)
	}
	wheels, _ := fs.Glob(os.DirFS(download), "*.whl") // only a bad pattern fails
	if len(wheels) != 1 {
		return fmt.Errorf("pip downloaded %d wheels, not one", len(wheels))
	}
	in.say("Unpacking its libraries")
	if err := unpackWheel(ctx, filepath.Join(download, wheels[0]), dest); err != nil {
		return fmt.Errorf("unpack %s: %w", wheels[0], err)
	}
	return os.RemoveAll(download)
}

// wheelParts matches the libraries, their notices and the C headers.
var wheelParts = regexp.MustCompile(`^(tensorflow/(libtensorflow[^/]*|THIRD_PARTY_NOTICES\.txt)$` +
	`|tensorflow[^/]*\.libs/` +
	`|tensorflow/include/(tensorflow/c/|(xla/)?tsl/(c/|platform/platform\.h)|.*/ctstring[^/]*$))`)

func unpackWheel(ctx context.Context, path, dest string) error {
	wheel, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer wheel.Close()
	if !slices.ContainsFunc(wheel.File, func(f *zip.File) bool { return strings.HasPrefix(f.Name, "tensorflow/libtensorflow_cc") }) {
		return errors.New("it holds no C library")
	}
	root, err := os.OpenRoot(dest)
	if err != nil {
		return err
	}
	defer root.Close()
	// Closing the wheel fails the next read, which ends even a long file at once.
	defer context.AfterFunc(ctx, func() { _ = wheel.Close() })()
	for _, file := range wheel.File {
		if file.Mode().IsDir() || !wheelParts.MatchString(file.Name) {
			continue
		}
		if err := unpackFile(file, root); err != nil {
			return err
		}
	}
	return nil
}

func unpackFile(file *zip.File, root *os.Root) error {
	from, err := file.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	if err := root.MkdirAll(filepath.Dir(file.Name), 0o777); err != nil {
		return err
	}
	to, err := root.Create(file.Name)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
