package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxFileBytes is protobuf's own limit. NumPy's and flat files may be larger.
const maxFileBytes = 1<<31 - 1

type fileKind int

const (
	otherFile fileKind = iota // protobufs and flat files have no mark
	npyFile
	npzFile
	imageFile
)

// inputFile is an open file, known by its first bytes and never by its name.
type inputFile struct {
	io.Reader
	file *os.File
	kind fileKind
}

func openInput(path string) (*inputFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.LimitReader(file, 8))
	if err == nil && len(head) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f := &inputFile{Reader: io.MultiReader(bytes.NewReader(head), file), file: file}
	for mark, kind := range map[string]fileKind{
		"\x93NUMPY": npyFile, "PK\x03\x04": npzFile, "\x89PNG": imageFile, "\xff\xd8\xff": imageFile,
	} {
		if bytes.HasPrefix(head, []byte(mark)) {
			f.kind = kind
		}
	}
	return f, nil
}

func (f *inputFile) Close() error { return f.file.Close() }

func (f *inputFile) bytes() ([]byte, error) {
	if info, err := f.file.Stat(); err != nil || info.Size() <= maxFileBytes {
		if data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1)); err != nil || len(data) <= maxFileBytes {
			return data, err
		}
	}
	return nil, errors.New("only NumPy's files and flat files can hold 2 GiB or more")
}

// array reads a .npy file. numpy.save can append more arrays, which would be lost.
func (f *inputFile) array() (*tensor.Tensor, error) {
	t, err := npy.Read(f)
	if err != nil {
		return nil, err
	}
	if n, _ := f.Read(make([]byte, 1)); n > 0 {
		return nil, errors.New("the file goes on after its first array")
	}
	return t, nil
}

func (f *inputFile) archive() (tf.Tensors, error) {
	size, err := f.file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, fmt.Errorf("a .npz must be a file, not a pipe: %w", err)
	}
	return npy.ReadArchive(f.file, size)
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

// inputFlags are the inputs that come from files.
type inputFlags struct {
	inputs    []string
	mean, std []float32
}

// inputSet collects the files of one call.
type inputSet struct {
	specs   []tf.Spec
	tensors tf.Tensors
	images  map[string][]encodedImage
}

func (f *inputFlags) read(specs []tf.Spec) (tf.Tensors, error) {
	set := inputSet{specs, tf.Tensors{}, map[string][]encodedImage{}}
	for _, arg := range f.inputs {
		if err := set.addFile(arg); err != nil {
			return nil, fmt.Errorf("--input %s: %w", arg, err)
		}
	}
	if len(set.images) == 0 && len(f.mean)+len(f.std) > 0 {
		return nil, usageErrorf("--mean and --std apply only to images, and there is none")
	}
	for name, files := range set.images {
		spec, err := set.spec(name)
		if err != nil {
			return nil, err
		}
		t, err := imageTensor(files, spec, f.mean, f.std)
		if err == nil {
			err = set.add(name, t)
		}
		if err != nil {
			return nil, fmt.Errorf("input %q, which takes %v: %w", name, spec, err)
		}
	}
	return set.tensors, nil
}

// spec finds an input. The empty name means the only one.
func (s *inputSet) spec(name string) (tf.Spec, error) {
	var names []string
	for _, spec := range s.specs {
		names = append(names, spec.Name)
	}
	switch i := slices.Index(names, name); {
	case i >= 0:
		return s.specs[i], nil
	case name != "":
		return tf.Spec{}, fmt.Errorf("unknown input %q: the inputs are %q", name, names)
	case len(names) != 1:
		return tf.Spec{}, usageErrorf("write NAME=FILE, where NAME is one of %q", names)
	}
	return s.specs[0], nil
}

func (s *inputSet) add(name string, t *tensor.Tensor) error {
	spec, err := s.spec(name)
	if err != nil {
		return err
	}
	if s.tensors[spec.Name] != nil {
		return usageErrorf("input %q is given twice, and only images can be batched so", spec.Name)
	}
	s.tensors[spec.Name], err = restjson.Fit(t, spec.DType)
	return err
}

// split reads NAME=FILE or FILE, whose path may have = in it, as in day=1/x.npy.
func (s *inputSet) split(arg string) (name, path string) {
	name, path, named := strings.Cut(arg, "=")
	isInput := slices.ContainsFunc(s.specs, func(spec tf.Spec) bool { return spec.Name == name })
	if _, err := os.Stat(arg); !named || !isInput && err == nil {
		return "", arg
	}
	return name, path
}

func (s *inputSet) addFile(arg string) error {
	name, path := s.split(arg)
	f, err := openInput(path)
	if err != nil {
		return err
	}
	defer f.Close()

	switch f.kind {
	case npzFile:
		return s.addArchive(name, f)
	case npyFile:
		t, err := f.array()
		if err != nil {
			return err
		}
		return s.add(name, t)
	}
	data, err := f.bytes()
	if err != nil {
		return err
	}
	if f.kind == imageFile {
		spec, err := s.spec(name)
		s.images[spec.Name] = append(s.images[spec.Name], encodedImage{path, data})
		return err
	}
	t, err := parseTensorProto(data)
	if err != nil {
		return fmt.Errorf("not .npy, .npz, PNG or JPEG, and as a binary TensorProto: %w", err)
	}
	return s.add(name, t)
}

func (s *inputSet) addArchive(name string, f *inputFile) error {
	arrays, err := f.archive()
	if err != nil {
		return err
	}
	if name != "" && len(arrays) != 1 {
		return usageErrorf("this .npz holds %d arrays: leave out NAME= to feed each by its own name", len(arrays))
	}
	for own, t := range arrays {
		if name != "" {
			own = name
		}
		if err := s.add(own, t); err != nil {
			return err
		}
	}
	return nil
}
