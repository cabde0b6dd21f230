package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

type guess struct {
	Label       string
	Probability float32
}

// classifier labels photos. It is safe for concurrent use.
type classifier struct {
	labels  map[int32]string
	decoder *imagefiles.Decoder
	model   *tf.Model
}

func newClassifier(dir string) (*classifier, error) {
	labels, err := readLabels(filepath.Join(dir, "config.json"))
	if err != nil {
		return nil, err
	}
	config, err := os.ReadFile(filepath.Join(dir, "preprocessor_config.json"))
	if err != nil {
		return nil, err
	}
	options, err := images.ParsePreprocessorConfig(config)
	if err != nil {
		return nil, err
	}
	decoder, err := imagefiles.NewDecoder(options)
	if err != nil {
		return nil, err
	}
	model, err := loadWithTopFive(dir)
	if err != nil {
		return nil, errors.Join(err, decoder.Close())
	}
	return &classifier{labels, decoder, model}, nil
}

func (c *classifier) close() error { return errors.Join(c.decoder.Close(), c.model.Close()) }

func readLabels(path string) (map[int32]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var config struct{ ID2Label map[int32]string }
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return config.ID2Label, nil
}

// loadWithTopFive returns the saved model, extended to pick the five likeliest classes.
func loadWithTopFive(dir string) (*tf.Model, error) {
	saved, err := tf.LoadSavedModel(dir)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	return tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		logits := b.Import(saved, "", nil)["logits"]
		probabilities, classes := ops.TopKV2(b, ops.Softmax(b, logits), 5)
		return map[string]tf.Output{"probabilities": probabilities, "classes": classes}
	})
}

func (c *classifier) classify(ctx context.Context, path string) ([]guess, error) {
	photo, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err // the caller quotes the path
	}
	pixels, err := c.decoder.ToBatch(ctx, photo)
	if err != nil {
		return nil, err
	}
	best, err := c.model.Call(ctx, tf.Tensors{"pixel_values": pixels})
	if err != nil {
		return nil, err
	}
	classes, classErr := tensor.Values[int32](best["classes"])
	probabilities, probabilityErr := tensor.Values[float32](best["probabilities"])
	if err := errors.Join(classErr, probabilityErr); err != nil {
		return nil, err
	}
	guesses := make([]guess, len(classes))
	for i, class := range classes {
		guesses[i] = guess{c.labels[class], probabilities[i]}
	}
	return guesses, nil
}
