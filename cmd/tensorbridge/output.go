package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

type encoder func(w io.Writer, form restjson.Form, out tf.Tensors) error

// checkOutput lets a slip show before a long call.
func checkOutput(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if path == "/dev/stderr" {
		return usageErrorf("--output cannot be stderr, which is held back on success")
	}
	return nil
}

// encoderFor checks the path, and picks the format by its name.
func encoderFor(path string) (encoder, error) {
	if err := checkOutput(path); err != nil {
		return nil, err
	}
	switch extension := filepath.Ext(path); strings.ToLower(extension) {
	case "", ".json":
		return writeJSON, nil
	case ".npz":
		return func(w io.Writer, _ restjson.Form, out tf.Tensors) error { return npy.WriteArchive(w, out) }, nil
	case ".npy":
		return onlyOutput(npy.Write), nil
	case ".pb":
		return onlyOutput(writeProto), nil
	default:
		return nil, usageErrorf("--output ends in .json, .npz, .npy or .pb, not %s", extension)
	}
}

func writeJSON(w io.Writer, form restjson.Form, out tf.Tensors) error {
	data, err := restjson.AppendResponse(nil, form, out)
	if errors.Is(err, restjson.ErrDType) {
		return fmt.Errorf("%w\nChoose other outputs with --fetch, or write this one with --fetch NAME --output FILE.pb", err)
	}
	if err != nil {
		return err
	}
	_, err = w.Write(append(data, '\n'))
	return err
}

func writeProto(w io.Writer, t *tensor.Tensor) error {
	data, err := tensor.MarshalProto(t)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func onlyOutput(write func(io.Writer, *tensor.Tensor) error) encoder {
	return func(w io.Writer, _ restjson.Form, out tf.Tensors) error {
		names := slices.Sorted(maps.Keys(out))
		if len(names) != 1 {
			return usageErrorf("this format holds one tensor: choose one of %q with --fetch", names)
		}
		return write(w, out[names[0]])
	}
}

func isStdout(path string) bool { return path == "" || path == "-" || isOpenAs(path, os.Stdout) }

// writeTo writes to the file that --output names, or to stdout.
func (a *app) writeTo(path string, write func(io.Writer) error) error {
	if isStdout(path) {
		return write(a.stdout)
	}
	return writeWhole(path, write)
}

// isOpenAs catches names such as /dev/stdout, which may lead to a regular file
// that others are writing too and that must not be replaced.
func isOpenAs(path string, file *os.File) bool {
	named, err := os.Stat(path)
	if err != nil {
		return false
	}
	open, err := file.Stat()
	return err == nil && os.SameFile(named, open)
}

// writeWhole leaves path as it was unless write succeeds. A link is followed,
// and a pipe or a device, which cannot be replaced, is written directly.
func writeWhole(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist), err == nil && info.Mode().IsRegular():
		return replaceFile(followLinks(path), write)
	case err != nil:
		return fmt.Errorf("write %s: %w", path, err)
	}
	return writeDirectly(path, write)
}

// followLinks returns where path leads, even if nothing is there yet. The caller
// has ruled out a loop.
func followLinks(path string) string {
	folder, name := filepath.Split(path)
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		path = filepath.Join(resolved, name)
	}
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if !filepath.IsAbs(target) {
		target = folder + target // Join would resolve .. by its spelling.
	}
	return followLinks(target)
}

func writeDirectly(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func replaceFile(path string, write func(io.Writer) error) error {
	// A stop signal is caught, so that the unfinished file can be removed.
	caught := catchStopSignals()
	defer signal.Stop(caught)
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer func() { _ = pending.Cleanup() }() // the first error is the one to report

	buffered, written := bufio.NewWriter(pending), make(chan error, 1)
	go func() { written <- write(buffered) }()
	select {
	case s := <-caught:
		return &exitError{code: exitSignal + int(s.(syscall.Signal))}
	case err = <-written:
	}
	// After a failed write, Flush gives that failure again.
	if flushErr := buffered.Flush(); flushErr != nil {
		return fmt.Errorf("write %s: %w", path, flushErr)
	}
	if err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
