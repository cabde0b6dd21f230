package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/internal/filekind"
	"github.com/tensorbridge/tensorbridge/internal/rows"
	"github.com/tensorbridge/tensorbridge/tf"
)

const imagesAtOnce = 16

// errDone is not io.EOF, which the error of a file that is cut short may wrap.
var errDone = errors.New("no more rows")

// source is the rows of a job.
type source struct {
	next    func() (*scoreBatch, error) // errDone after the last
	batched bool                        // the inputs' first axis counts rows
	format  rows.Format
	keep    []string
	total   int64 // the progress at the end, or -1 if that is unknown
}

type scoreBatch struct {
	tensors  tf.Tensors // the inputs, and later the outputs
	kept     [][]string // of each row
	place    func(row int) string
	progress int64
}

// openRows opens the one table that files names, or else lists their images.
func (a *app) openRows(files []string) (table *inputFile, images []string, err error) {
	for _, path := range files {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			found, err := imagesIn(path)
			if err != nil {
				return nil, nil, err
			}
			images = append(images, found...)
			continue
		}
		if len(files) > 1 { // each is checked when its turn comes
			images = append(images, path)
			continue
		}
		f, err := a.openOrStdin(path)
		if err != nil || f.kind.Class != filekind.Image || f.size < 0 || path == "-" {
			return f, nil, err
		}
		return nil, files, f.Close()
	}
	return nil, images, nil
}

// imageExtensions has formats that TensorFlow lacks too, so that none is skipped in silence.
var imageExtensions = strings.Fields(".jpg .jpeg .jpe .jfif .png .apng .gif .bmp .webp .jxl .tif .tiff .heic .heif .avif")

// imagesIn lists the images in a folder and those below, by name, apart from hidden ones.
func imagesIn(folder string) (paths []string, err error) {
	// The separator makes the walk follow a folder that is itself a link.
	root := folder + string(filepath.Separator)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() && slices.Contains(imageExtensions, strings.ToLower(filepath.Ext(path))):
			paths = append(paths, path)
		}
		return nil
	})
	if err == nil && paths == nil {
		err = fmt.Errorf("the folder %s holds no images", folder)
	}
	return paths, err
}

// countingReader lets progress be measured in a file's own bytes.
type countingReader struct {
	*inputFile
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.inputFile.Read(p)
	c.count += int64(n)
	return n, err
}

func (f *scoreFlags) tableSource(file *inputFile, path string, specs []tf.Spec) (*source, error) {
	if err := f.images.checkUnused(); err != nil {
		return nil, err
	}
	o := rows.Options{Inputs: specs, Columns: map[string]string{}, Keep: f.keep, DecimalComma: f.decimalComma, BatchSize: f.batchSize}
	for _, arg := range f.columns {
		name, columns, named := strings.Cut(arg, "=")
		if !named {
			name, columns = "", arg
		}
		spec, err := findInput(specs, name, "COLUMNS")
		if err != nil {
			return nil, fmt.Errorf("--column %s: %w", arg, err)
		}
		if o.Columns[spec.Name] != "" {
			return nil, usageErrorf("--column gives input %q twice: put commas between its columns", spec.Name)
		}
		o.Columns[spec.Name] = columns
	}
	if path == "-" {
		path = "stdin"
	}
	text := &countingReader{inputFile: file}
	reader, err := rows.NewReader(text, o)
	if err != nil {
		return nil, tableError(path, file.explain(err, filekind.Text, filekind.Table, filekind.JSON))
	}
	next := func() (*scoreBatch, error) {
		batch, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, errDone
		case err != nil:
			return nil, tableError(path, err)
		}
		place := func(row int) string { return fmt.Sprintf("%s: line %d", path, batch.Lines[row]) }
		return &scoreBatch{batch.Inputs, batch.Kept, place, text.count}, nil
	}
	return &source{next, reader.Batched, reader.Format, f.keep, file.size}, nil
}

// tableError adds the flag that could help.
func tableError(path string, err error) error {
	switch {
	case errors.Is(err, rows.ErrNoColumn):
		return fmt.Errorf("%s: %w\nChoose its columns with --column INPUT=NAME or --column INPUT=FIRST..LAST", path, err)
	case errors.Is(err, rows.ErrDecimalComma):
		return fmt.Errorf("%s: %w\nPass --decimal-comma, or save the numbers with no thousands separator", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func (f *scoreFlags) imageSource(paths []string, modelPath string, specs []tf.Spec) (*source, error) {
	if f.columns != nil || f.keep != nil || f.decimalComma {
		return nil, usageErrorf("--column, --keep and --decimal-comma are for a table, and score takes only one at a time")
	}
	if len(specs) > 1 {
		specs = slices.DeleteFunc(slices.Clone(specs), func(s tf.Spec) bool { return s.Optional })
	}
	if len(specs) != 1 {
		return nil, fmt.Errorf("score takes one table, or images for a signature with one input, and this one needs %d", len(specs))
	}
	if _, err := readImage(paths[0]); err != nil { // before the input is blamed
		return nil, err
	}
	feeder, err := f.images.feeder(modelPath, specs[0]) // left for the exit to free, like the model
	if err != nil {
		return nil, err
	}
	size, done := cmp.Or(f.batchSize, imagesAtOnce), 0
	if !feeder.JoinsAny() {
		size = 1
	}
	next := func() (*scoreBatch, error) {
		batch := imageBatch{paths: paths[done:min(done+size, len(paths))]}
		if done += len(batch.paths); len(batch.paths) == 0 {
			return nil, errDone
		}
		var kept [][]string
		for _, path := range batch.paths {
			data, err := readImage(path)
			if err != nil {
				return nil, err
			}
			batch.contents, kept = append(batch.contents, data), append(kept, []string{path})
		}
		t, err := batch.tensor(feeder, specs[0])
		if err != nil {
			return nil, err
		}
		return &scoreBatch{tf.Tensors{specs[0].Name: t}, kept, func(row int) string { return batch.paths[row] }, int64(done)}, nil
	}
	return &source{next, feeder.Batched(), rows.CSV, []string{"file"}, int64(len(paths))}, nil
}

func readImage(path string) ([]byte, error) {
	f, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	switch f.kind.Class {
	case filekind.Image:
		return f.bytes()
	case filekind.Table, filekind.JSON:
		return nil, usageErrorf("%s is a table, and score takes one at a time", path)
	}
	return nil, fmt.Errorf("%s: %w", path, f.explain(imagefiles.ErrFormat))
}
