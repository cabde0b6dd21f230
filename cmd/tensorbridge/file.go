package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/filekind"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxFileBytes is protobuf's own limit. NumPy's and flat files may be larger.
const maxFileBytes = 1<<31 - 1

// inputFile is an open file or stdin, known by its first bytes.
type inputFile struct {
	*bufio.Reader
	file *os.File // nil for stdin
	size int64    // -1 unless it is a regular file
	kind filekind.Kind
}

func openInput(path string) (*inputFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f, err := newInput(file, path)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f.file = file
	return f, nil
}

// openOrStdin is openInput, with - for stdin.
func (a *app) openOrStdin(path string) (*inputFile, error) {
	if path == "-" {
		return newInput(a.stdin, "stdin")
	}
	return openInput(path)
}

func newInput(r io.Reader, path string) (*inputFile, error) {
	f := &inputFile{Reader: bufio.NewReaderSize(r, filekind.HeadSize), size: -1}
	head, err := f.Peek(filekind.HeadSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(head) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case err != nil: // a terminal would wait for a second end
		f.Reader = bufio.NewReader(bytes.NewReader(head))
	}
	f.kind = filekind.Of(head, path)
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			f.size = info.Size()
		}
	}
	return f, nil
}

func (f *inputFile) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

// explain replaces a reader's complaint with what the file is, if that is known
// and is not among the classes that were expected.
func (f *inputFile) explain(err error, expected ...filekind.Class) error {
	if kind := f.kind.Err(); kind != nil && err != nil && !slices.Contains(expected, f.kind.Class) {
		return kind
	}
	return err
}

func (f *inputFile) bytes() ([]byte, error) {
	errTooLarge := errors.New("only NumPy's files and flat files can hold 2 GiB or more")
	if f.size > maxFileBytes {
		return nil, errTooLarge
	}
	data := bytes.NewBuffer(make([]byte, 0, f.size+1+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, maxFileBytes+1)); err != nil {
		return nil, err
	}
	if data.Len() > maxFileBytes {
		return nil, errTooLarge
	}
	return data.Bytes(), nil
}

// array reads a .npy file. numpy.save can append more arrays, which would be lost.
func (f *inputFile) array() (*tensor.Tensor, error) {
	t, err := npy.Read(f)
	if err != nil {
		return nil, err
	}
	if _, err := f.ReadByte(); err == nil {
		return nil, errors.New("the file goes on after its first array")
	}
	return t, nil
}

func (f *inputFile) archive() (tf.Tensors, error) {
	if f.size < 0 {
		return nil, errors.New("a .npz must be a file, not a pipe")
	}
	arrays, err := npy.ReadArchive(f.file, f.size)
	if err != nil && !filekind.HoldsArrays(f.file, f.size) {
		return nil, f.kind.Err()
	}
	return arrays, err
}

// parseTensorProto refuses a saved_model.pb, which would parse as an empty
// float32 tensor: its version, 1, reads as the dtype, and its graph as the shape.
func parseTensorProto(data []byte) (*tensor.Tensor, error) {
	if rest, ok := bytes.CutPrefix(data, []byte("\x08\x01\x12")); ok {
		// A MetaGraphDef starts with its field 1, and a shape has no such field.
		if graph, _ := protowire.ConsumeBytes(rest); bytes.HasPrefix(graph, []byte("\x0a")) {
			return nil, errors.New("it is a SavedModel's file, which must be named saved_model.pb and lie in the model's folder")
		}
	}
	return tensor.UnmarshalProto(data)
}
