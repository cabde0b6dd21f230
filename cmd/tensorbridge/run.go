package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxJSONBytes is far past the size at which .npy is the better form.
const maxJSONBytes = 1 << 30

type runFlags struct {
	modelFlags
	inputFlags
	json, signature, output string
	feed, fetch             []string
	timeout                 time.Duration
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Call a SavedModel once",
		Long: `Call a signature of the SavedModel in the folder MODEL, and write its outputs.
MODEL can also be a checkpoint's .meta file. For a model with no signature, --fetch
names tensors, and the inputs are the placeholders that those need.

--json takes a request in either of TensorFlow Serving's forms:
  {"inputs": {"x": [[1, 2], [3, 4]]}}            gives {"outputs": {"y": ...}}
  {"instances": [{"x": [1, 2]}, {"x": [3, 4]}]}  gives {"predictions": [...]}
Raw bytes are written {"b64": "..."}. NaN, Infinity and -Infinity are numbers.

--input takes a .npy, TensorProto, PNG or JPEG file. Images are turned upright,
resized to fit the input, and hold 0 to 255 unless --mean or --std is given.
Repeat a name to make a batch of images. A .npz file, given without a name, holds
several inputs.`,
		Example: `  echo '{"inputs": {"x": [1, 2, 3]}}' | tensorbridge run MODEL --json -
  tensorbridge run MODEL --input x=batch.npy --output result.npz
  tensorbridge run MODEL --input image=a.jpg --input image=b.png --std 255`,
		Args: oneArgument("MODEL"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: a.quietly(func(args []string) error { return a.run(args[0], &f) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.json, "json", "", "read a request from this `FILE`, or from stdin if it is -")
	flags.StringArrayVarP(&f.inputs, "input", "i", nil, "read one input, given as `NAME=FILE`; can be repeated")
	flags.StringVarP(&f.signature, "signature", "s", "", "call the signature with this `KEY` (default: the request's, or serving_default)")
	flags.StringArrayVar(&f.fetch, "fetch", nil, "compute only the output with this `NAME`; can be repeated")
	flags.StringArrayVar(&f.feed, "feed", nil, "use no signature, and take the tensor with this `NAME` as an input; can be repeated")
	flags.StringVarP(&f.output, "output", "o", "", "write to this `FILE`: .json, .npz or, for one output, .npy or .pb (TensorProto)")
	flags.DurationVar(&f.timeout, "timeout", 0, "give up if the call takes longer than this `DURATION`, such as 500ms or 2m")
	flags.Float32SliceVar(&f.mean, "mean", nil, "subtract these `NUMBERS` from pixels: one, or one for each channel")
	flags.Float32SliceVar(&f.std, "std", nil, "then divide by these `NUMBERS`")
	flags.Lookup("mean").DefValue, flags.Lookup("std").DefValue = "", ""
	f.addTo(cmd)
	for _, name := range []string{"signature", "feed", "fetch", "timeout", "mean", "std", "tags"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions) // fails only for an unknown flag
	}
	return cmd
}

func (a *app) run(path string, f *runFlags) error {
	if f.timeout < 0 {
		return usageErrorf("--timeout cannot be negative")
	}
	encode, err := encoderFor(f.output)
	if err != nil {
		return err
	}
	request := &restjson.Request{}
	if f.json != "" {
		go func() { _ = openLibrary() }() // while the request is read; load reports a failure
		if request, err = a.readRequest(f.json); err != nil {
			return badInput(err)
		}
	}
	// The model is left for the exit to free: Close would wait for a run that
	// has outlived its timeout.
	model, err := f.load(path)
	if err != nil {
		return err
	}
	signature, err := f.prepare(model, path, cmp.Or(f.signature, request.Signature))
	if err != nil {
		return err
	}
	in, err := f.gather(request, signature.Inputs())
	if err != nil {
		return badInput(err)
	}
	out, err := call(signature, in, f.timeout)
	if err != nil {
		return err
	}
	write := func(w io.Writer) error { return encode(w, request.Form, out) }
	if f.output == "" || f.output == "-" || isOpenAs(f.output, os.Stdout) {
		return write(a.stdout)
	}
	return writeWhole(f.output, write)
}

func (f *runFlags) prepare(model *tf.Model, path, key string) (*tf.Signature, error) {
	switch {
	case f.feed != nil && key != "":
		return nil, usageErrorf("--feed names tensors, so it cannot go with a signature")
	case f.feed != nil || key == "" && len(model.Signatures()) == 0:
		return f.prepareByName(model, path)
	case f.fetch != nil:
		return model.Signature(key, tf.AllowOtherShapes(), tf.OnlyOutputs(f.fetch...))
	}
	return model.Signature(key, tf.AllowOtherShapes())
}

func (a *app) readRequest(path string) (*restjson.Request, error) {
	r := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("--json takes a file, or - for stdin: %w", err)
		}
		defer file.Close()
		r = file
	}
	return restjson.Read(r, maxJSONBytes)
}

// gather joins the inputs from files with those of the request.
func (f *runFlags) gather(request *restjson.Request, specs []tf.Spec) (tf.Tensors, error) {
	in, err := f.read(specs)
	if err != nil || f.json == "" {
		return in, err
	}
	fromJSON, err := request.Tensors(specs)
	if err != nil {
		return nil, err
	}
	for name := range fromJSON {
		if in[name] != nil {
			return nil, usageErrorf("input %q is given by both --json and --input", name)
		}
	}
	maps.Copy(in, fromJSON)
	return in, nil
}

// call returns at the timeout even if TensorFlow is in an op that cannot be stopped.
func call(signature *tf.Signature, in tf.Tensors, timeout time.Duration) (tf.Tensors, error) {
	if timeout == 0 {
		return signature.Call(context.Background(), in)
	}
	var out tf.Tensors
	done := make(chan error, 1)
	go func() {
		var err error
		out, err = signature.Call(context.Background(), in)
		done <- err
	}()
	select {
	case err := <-done:
		return out, err
	case <-time.After(timeout):
		return nil, &exitError{exitTimeout, fmt.Errorf("the call took longer than %v", timeout)}
	}
}
