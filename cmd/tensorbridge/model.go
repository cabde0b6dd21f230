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

// modelPath turns a SavedModel's file into its folder.
func modelPath(path string) string {
	if name := filepath.Base(path); name == "saved_model.pb" || name == "saved_model.pbtxt" {
		return filepath.Dir(path)
	}
	return path
}

func (f *modelFlags) load(path string) (*tf.Model, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, badInput(err)
	}
	if err := openLibrary(); err != nil {
		return nil, err
	}
	options := []tf.Option{tf.WithOpLibraries(f.opLibraries...)}
	if f.tags != nil {
		options = append(options, tf.WithTags(f.tags...))
	}
	return tf.LoadSavedModel(modelPath(path), options...)
}
