package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
	"golang.org/x/sync/errgroup"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxTokens is how much of a text the model reads, as in sentence-transformers.
const maxTokens = 256

// embedder turns texts into vectors of length 1. It is safe for concurrent use.
type embedder struct {
	tokenizer *hftokenizer.Tokenizer
	model     *tf.Model
	batcher   *batch.Batcher
}

func newEmbedder(dir string) (*embedder, error) {
	tokenizer, err := hftokenizer.NewFromFile(nil, filepath.Join(dir, "tokenizer.json"))
	if err != nil {
		return nil, err
	}
	e := &embedder{tokenizer: tokenizer}
	sample, err := e.inputs("The optimizer checks and times its changes on a typical input, such as this one.")
	if err != nil {
		return nil, err
	}
	if e.model, err = tf.LoadSavedModel(dir, tf.WithOptimization(sample)); err != nil {
		return nil, err
	}
	signature, err := e.model.Signature("serving_default")
	if err != nil {
		return nil, errors.Join(err, e.model.Close())
	}
	zero := tensor.Scalar[int32](0)
	e.batcher, err = batch.New(signature, batch.Config{Pad: tf.Tensors{"input_ids": zero, "attention_mask": zero}})
	if err != nil {
		return nil, errors.Join(err, e.model.Close())
	}
	return e, nil
}

func (e *embedder) close() error { return errors.Join(e.batcher.Close(), e.model.Close()) }

func (e *embedder) tokens(text string) []int {
	ids := e.tokenizer.Encode(text)
	if len(ids) > maxTokens {
		return slices.Delete(ids, maxTokens-1, len(ids)-1) // the last one marks the end
	}
	return ids
}

func (e *embedder) inputs(text string) (tf.Tensors, error) {
	var ids, mask []int32
	for _, id := range e.tokens(text) {
		ids, mask = append(ids, int32(id)), append(mask, 1)
	}
	idRow, idErr := tensor.Of([][]int32{ids})
	maskRow, maskErr := tensor.Of([][]int32{mask})
	return tf.Tensors{"input_ids": idRow, "attention_mask": maskRow}, errors.Join(idErr, maskErr)
}

// embed makes a call for each text. The batcher pads and joins those of similar
// length, whichever request they came in.
func (e *embedder) embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	group, ctx := errgroup.WithContext(ctx)
	for i, text := range texts {
		group.Go(func() error {
			in, err := e.inputs(text)
			if err != nil {
				return err
			}
			out, err := e.batcher.Call(ctx, in)
			if err != nil {
				return err
			}
			vectors[i], err = tensor.Values[float32](out["embedding"])
			return err
		})
	}
	return vectors, group.Wait()
}
