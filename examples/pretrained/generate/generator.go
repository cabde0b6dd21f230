package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	vocabulary = 50257
	endOfText  = 50256 // it starts a text too
	maxTokens  = 1024  // of the prompt and the answer together

	// The tokenizer's time grows with the square of a word's length.
	maxPromptBytes = 8 << 10
)

type settings struct {
	Tokens, Top int
	Seed        int64
}

// generator continues texts. It is safe for concurrent use, since each text has a cache of its own.
type generator struct {
	tokenizer *hftokenizer.Tokenizer
	model     *tf.Model
	step      *tf.Signature
}

func newGenerator(dir string) (*generator, error) {
	tokenizer, err := hftokenizer.NewFromFile(nil, filepath.Join(dir, "tokenizer.json"))
	if err != nil {
		return nil, err
	}
	model, err := loadWithSampling(dir)
	if err != nil {
		return nil, err
	}
	// The cache grows by 36 KiB a token. Kept, it goes from one call to the next without a copy.
	step, err := model.Signature("serving_default", tf.KeepOutputs("cache"))
	if err != nil {
		return nil, errors.Join(err, model.Close())
	}
	return &generator{tokenizer, model, step}, nil
}

func (g *generator) close() error { return g.model.Close() }

// loadWithSampling returns the saved model, extended to draw one of the likeliest tokens by its probability.
func loadWithSampling(dir string) (*tf.Model, error) {
	saved, err := tf.LoadSavedModel(dir)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	return tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		top := b.Placeholder("top", tensor.Int32, tensor.Shape{})
		seed := b.Placeholder("seed", tensor.Int64, tensor.Shape{2})
		out := b.Import(saved, "", nil)
		scores, ids := ops.TopKV2(b, out["logits"], top)
		drawn := ops.StatelessMultinomial(b, scores, 1, seed)
		return map[string]tf.Output{"next": ops.GatherV2(b, ids, drawn, 1, ops.GatherV2BatchDims(1)), "cache": out["cache"]}
	})
}

func (g *generator) encode(prompt string, s settings) (*tensor.Tensor, error) {
	if s.Tokens < 1 || s.Top < 1 {
		return nil, errors.New("-tokens and -top must be at least 1")
	}
	if len(prompt) > maxPromptBytes {
		return nil, fmt.Errorf("the prompt has %d bytes, and the limit is %d", len(prompt), maxPromptBytes)
	}
	ids := g.tokenizer.Encode(prompt)
	if len(ids) == 0 {
		ids = []int{endOfText}
	}
	if s.Tokens > maxTokens-len(ids) {
		return nil, fmt.Errorf("the prompt's %d tokens and %d new ones are more than the model's %d", len(ids), s.Tokens, maxTokens)
	}
	row, err := tensor.Of([][]int{ids})
	if err != nil {
		return nil, err
	}
	return tensor.Cast(row, tensor.Int32)
}

// generate writes what follows the prompt, a token at a time.
func (g *generator) generate(ctx context.Context, w io.Writer, prompt string, s settings) error {
	ids, err := g.encode(prompt, s)
	if err != nil {
		return err
	}
	top := tensor.Scalar(int32(min(s.Top, vocabulary)))
	cache, err := tensor.Zeros(tensor.Float32, tensor.Shape{6, 2, 1, 12, 0, 64}) // of no tokens yet
	if err != nil {
		return err
	}
	defer func() { _ = cache.Close() }()

	for i := range int64(s.Tokens) {
		out, err := g.step.Call(ctx, tf.Tensors{"ids": ids, "cache": cache, "top": top, "seed": tensor.Vector([]int64{s.Seed, i})})
		if err != nil {
			return err
		}
		_ = cache.Close() // frees it now, and not at the next collection
		ids, cache = out["next"], out["cache"]

		next, err := tensor.Values[int32](ids)
		if err != nil || next[0] == endOfText {
			return err
		}
		if _, err := io.WriteString(w, g.tokenizer.Decode([]int{int(next[0])})); err != nil {
			return err
		}
	}
	return nil
}
