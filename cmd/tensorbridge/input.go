package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/internal/filekind"
	"github.com/tensorbridge/tensorbridge/internal/imageinput"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxJSONBytes is far past the size at which .npy is the better form.
const maxJSONBytes = 1 << 30

// inputFlags give the inputs of one call.
type inputFlags struct {
	json   string
	files  []string
	images imageFlags
}

func (f *inputFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.json, "json", "", "read a request from this `FILE`, or from stdin if it is -")
	cmd.Flags().StringArrayVarP(&f.files, "input", "i", nil, "read one input, given as `NAME=FILE`; can be repeated")
	f.images.addTo(cmd)
}

// readRequest returns the request of --json, or an empty one.
func (a *app) readRequest(path string) (*restjson.Request, error) {
	if path == "" {
		return &restjson.Request{}, nil
	}
	go func() { _ = openLibrary() }() // while the request is read; loading reports a failure
	f, err := a.openOrStdin(path)
	if err != nil {
		return nil, fmt.Errorf("--json takes a file, or - for stdin: %w", err)
	}
	defer f.Close()
	request, err := restjson.Read(f, maxJSONBytes)
	if err != nil && f.kind.Class == filekind.Table { // as faulty JSON can seem to be
		return nil, fmt.Errorf("%w\nIf this is a CSV or JSON Lines file, give it to tensorbridge score", err)
	}
	return request, f.explain(err, filekind.Text, filekind.JSON)
}

// inputSet collects the inputs of one call.
type inputSet struct {
	specs   []tf.Spec
	tensors tf.Tensors
	images  map[string]imageBatch
}

type imageBatch struct {
	paths    []string
	contents [][]byte
}

// read joins the files with the request, for the model at modelPath.
func (f *inputFlags) read(modelPath string, request *restjson.Request, specs []tf.Spec) (*inputSet, error) {
	set := &inputSet{specs, tf.Tensors{}, map[string]imageBatch{}}
	for _, arg := range f.files {
		if err := set.addFile(arg); err != nil {
			return nil, fmt.Errorf("--input %s: %w", arg, err)
		}
	}
	if err := set.decodeImages(modelPath, &f.images); err != nil {
		return nil, err
	}
	if f.json != "" {
		if err := set.addRequest(request); err != nil {
			return nil, err
		}
	}
	return set, imageinput.CheckStrings(set.tensors)
}

func (s *inputSet) addRequest(request *restjson.Request) error {
	fromJSON, err := request.Tensors(s.specs)
	if err != nil {
		return err
	}
	for name, t := range fromJSON {
		if s.tensors[name] != nil {
			return usageErrorf("input %q is given by both --json and --input", name)
		}
		s.tensors[name] = t
	}
	return nil
}

func (s *inputSet) decodeImages(modelPath string, flags *imageFlags) error {
	if len(s.images) == 0 {
		return flags.checkUnused()
	}
	for _, spec := range s.specs {
		batch, ok := s.images[spec.Name]
		if !ok {
			continue
		}
		t, err := batch.decode(modelPath, spec, flags)
		if err != nil {
			return err
		}
		if err := s.add(spec.Name, t); err != nil {
			return err
		}
	}
	return nil
}

func (b imageBatch) decode(modelPath string, spec tf.Spec, flags *imageFlags) (*tensor.Tensor, error) {
	feeder, err := flags.feeder(modelPath, spec)
	if err != nil {
		return nil, err
	}
	defer feeder.Close()
	return b.tensor(feeder, spec)
}

func (b imageBatch) tensor(feeder *imageinput.Feeder, spec tf.Spec) (*tensor.Tensor, error) {
	t, err := feeder.Tensor(context.Background(), b.contents)
	if bad, ok := errors.AsType[*imagefiles.FileError](err); ok {
		return nil, fmt.Errorf("%s: %w", b.paths[bad.Row], bad.Err)
	}
	if err != nil {
		return nil, inputError(spec, err)
	}
	return t, nil
}

// imagePaths returns the file of each row, if just one input is images.
func (s *inputSet) imagePaths() []string {
	if batches := slices.Collect(maps.Values(s.images)); len(batches) == 1 {
		return batches[0].paths
	}
	return nil
}

// findInput takes the empty name for the only input. The value is what follows NAME= in the flag.
func findInput(specs []tf.Spec, name, value string) (tf.Spec, error) {
	names := lists.Map(specs, func(spec tf.Spec) string { return spec.Name })
	switch i := slices.Index(names, name); {
	case i >= 0:
		return specs[i], nil
	case name != "":
		return tf.Spec{}, fmt.Errorf("unknown input %q: the inputs are %q", name, names)
	case len(names) != 1:
		return tf.Spec{}, usageErrorf("write NAME=%s, where NAME is one of %q", value, names)
	}
	return specs[0], nil
}

func (s *inputSet) add(name string, t *tensor.Tensor) error {
	spec, err := findInput(s.specs, name, "FILE")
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

	switch f.kind.Class {
	case filekind.Zip:
		return s.addArchive(name, f)
	case filekind.NumPy:
		t, err := f.array()
		if err != nil {
			return err
		}
		return s.add(name, t)
	}
	data, err := f.bytes()
	if err != nil {
		return f.explain(err)
	}
	if f.kind.Class == filekind.Image {
		spec, err := findInput(s.specs, name, "FILE")
		batch := s.images[spec.Name]
		s.images[spec.Name] = imageBatch{append(batch.paths, path), append(batch.contents, data)}
		return err
	}
	t, err := parseTensorProto(data)
	switch {
	case err != nil && f.kind.Class == filekind.Text:
		return errors.New("it is text, and not .npy, .npz, an image or a binary TensorProto: put text in a request for --json, or in a table for tensorbridge score")
	case err != nil:
		return f.explain(fmt.Errorf("not .npy, .npz or an image, and as a binary TensorProto: %w", err))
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
