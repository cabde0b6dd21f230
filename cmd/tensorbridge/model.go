package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/cbridge"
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

func isModelFile(path string) bool { return filepath.Base(path) == "saved_model.pb" }

func (f *modelFlags) load(path string) (*tf.Model, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, badInput(err)
	}
	if err := openLibrary(); err != nil {
		return nil, err
	}
	if isModelFile(path) {
		path = filepath.Dir(path)
	}
	options := []tf.Option{tf.WithOpLibraries(f.opLibraries...)}
	if f.tags != nil {
		options = append(options, tf.WithTags(f.tags...))
	}
	return tf.LoadSavedModel(path, options...)
}
