package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/filekind"
	"github.com/tensorbridge/tensorbridge/tf"
)

func library() (tf.LibraryInfo, error) {
	info, err := tf.Library()
	if err != nil {
		return info, &exitError{exitNoTensorFlow, err}
	}
	return info, nil
}

// openLibrary is quick, and leaves it to doctor to check every symbol.
func openLibrary() error {
	cbridge.BindLazily()
	_, err := library()
	return err
}

// modelFlags are what run and inspect need to load a SavedModel.
type modelFlags struct{ tags, opLibraries []string }

func (f *modelFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.tags, "tags", nil, "load the graph with exactly these `TAGS` (default: serve, or the only graph)")
	cmd.Flags().StringArrayVar(&f.opLibraries, "op-library", nil, "load custom ops from this `FILE` first; can be repeated")
}

// modelPath turns a SavedModel's file into its folder.
func modelPath(path string) string {
	if name := filepath.Base(path); name == "saved_model.pb" || name == "saved_model.pbtxt" {
		return filepath.Dir(path)
	}
	return path
}

func (f *modelFlags) load(path string) (*tf.Model, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, badInput(err)
	}
	if err := openLibrary(); err != nil {
		return nil, err
	}
	options := []tf.Option{tf.WithOpLibraries(f.opLibraries...)}
	if f.tags != nil {
		options = append(options, tf.WithTags(f.tags...))
	}
	model, err := tf.LoadSavedModel(modelPath(path), options...)
	if err != nil && info.Mode().IsRegular() {
		return nil, explainModelFile(path, err)
	}
	return model, err
}

// explainModelFile names a file that was given in place of a model.
func explainModelFile(path string, loadErr error) error {
	f, err := openInput(path)
	if err != nil {
		return loadErr
	}
	defer f.Close()
	if err := f.explain(loadErr, filekind.Text); !errors.Is(err, loadErr) {
		return badInput(fmt.Errorf("%s is not a SavedModel; %w", path, err))
	}
	return loadErr
}

// besideModel returns the path of the model's file with this name, or "" if it has none.
func besideModel(path, name string) string {
	folder := modelPath(path)
	places := []string{folder}
	// transformers writes the model to saved_model/1, below its configs.
	if full, err := filepath.Abs(folder); err == nil && filepath.Base(filepath.Dir(full)) == "saved_model" && filepath.Base(full) == "1" {
		places = append(places, filepath.Dir(filepath.Dir(full)))
	}
	for _, place := range places {
		if _, err := os.Stat(filepath.Join(place, name)); err == nil {
			return filepath.Join(place, name)
		}
	}
	return ""
}
