package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/imageinput"
	"github.com/tensorbridge/tensorbridge/internal/rows"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// job takes a source's rows through a signature.
type job struct {
	source     *source
	signature  *tf.Signature
	classifier *classifier
}

// outputs describes what call returns.
func (j *job) outputs() []tf.Spec {
	if j.classifier.top > 0 {
		return j.classifier.outputs()
	}
	specs := slices.Clone(j.signature.Outputs())
	for i, spec := range specs {
		if !j.source.batched && !spec.AnyRank {
			specs[i].Shape = slices.Concat(tensor.Shape{1}, spec.Shape)
		}
	}
	return specs
}

// run reads one batch while it calls the model on the one before, and writes the one before that.
func (j *job) run(w *rows.Writer, bar *progress) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	read := ahead(ctx, func() (*scoreBatch, error) {
		batch, err := j.source.next()
		return batch, badInput(err)
	})
	scored := ahead(ctx, func() (*scoreBatch, error) {
		batch, err := read()
		if err != nil {
			return nil, err
		}
		batch.tensors, err = j.score(batch)
		return batch, err
	})
	for {
		batch, err := scored()
		switch {
		case errors.Is(err, errDone):
			return w.Flush()
		case err != nil:
			return err
		}
		if err := w.Write(batch.kept, batch.tensors); err != nil {
			return err
		}
		bar.advance(len(batch.kept), batch.progress)
	}
}

// ahead is next, but called on a goroutine of its own before its result is wanted.
func ahead[T any](ctx context.Context, next func() (T, error)) func() (T, error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result, 1)
	go func() {
		for r := (result{}); r.err == nil; {
			r.value, r.err = next()
			select {
			case results <- r:
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() (none T, _ error) {
		select {
		case r := <-results:
			return r.value, r.err
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

func (j *job) call(in tf.Tensors) (tf.Tensors, error) {
	if err := imageinput.CheckStrings(in); err != nil {
		return nil, err
	}
	return j.signature.Call(context.Background(), in)
}

// score returns outputs whose first axis counts the batch's rows.
func (j *job) score(batch *scoreBatch) (tf.Tensors, error) {
	out, err := j.call(batch.tensors)
	if err != nil {
		return nil, j.blame(batch, 0, len(batch.kept), err)
	}
	for name, t := range out {
		shape := t.Shape()
		if !j.source.batched {
			shape = slices.Insert(shape, 0, 1)
			if out[name], err = t.Reshape(shape); err != nil {
				return nil, err
			}
		}
		if len(shape) == 0 || shape[0] != int64(len(batch.kept)) {
			return nil, fmt.Errorf("output %q has shape %v for %d rows, so it cannot be split among them: choose other outputs with --fetch", name, shape, len(batch.kept))
		}
		if len(shape) == 1 && name == j.classifier.scores.Name {
			return nil, usageErrorf("output %q has one score for each row, and --top and --softmax need two or more", name)
		}
	}
	return j.classifier.apply(out)
}

// blame calls the model on halves of some rows that failed, to find the first that fails alone.
func (j *job) blame(batch *scoreBatch, from, to int, failure error) error {
	if to-from == 1 {
		return fmt.Errorf("%s: %w", batch.place(from), failure)
	}
	middle := (from + to) / 2
	for _, half := range [][2]int{{from, middle}, {middle, to}} {
		in := tf.Tensors{}
		for name, t := range batch.tensors {
			var err error
			if in[name], err = t.Slice(half[0], half[1]); err != nil {
				return err
			}
		}
		if _, err := j.call(in); err != nil {
			return j.blame(batch, half[0], half[1], err)
		}
	}
	return fmt.Errorf("%s: %w\nIt fails on %d rows from there, but not on half as many: try a smaller --batch-size", batch.place(from), failure, to-from)
}
