package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tf"
)

// callFlags choose what to call.
type callFlags struct {
	modelFlags
	signature   string
	feed, fetch []string
}

func (f *callFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.signature, "signature", "s", "", "call the signature with this `KEY` (default: a request's, or serving_default)")
	flags.StringArrayVar(&f.fetch, "fetch", nil, "compute only the output with this `NAME`; can be repeated")
	flags.StringArrayVar(&f.feed, "feed", nil, "use no signature, and take the tensor with this `NAME` as an input; can be repeated")
	f.modelFlags.addTo(cmd)
	for _, name := range []string{"signature", "feed", "fetch", "tags"} {
		completeWith(cmd, name)
	}
}

type runFlags struct {
	call     callFlags
	inputs   inputFlags
	top      topFlags
	output   string
	timeout  time.Duration
	optimize bool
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

--input takes a .npy or TensorProto file, or an image. Images are turned upright,
resized to fit the input, and hold 0 to 255, unless flags or the model's
preprocessor_config.json say otherwise. Repeat a name to make a batch of images.
A .npz file, given without a name, holds several inputs.

For a CSV or JSON Lines file, or a folder of images, see tensorbridge score.`,
		Example: `  echo '{"inputs": {"x": [1, 2, 3]}}' | tensorbridge run MODEL --json -
  tensorbridge run MODEL --input x=batch.npy --output result.npz
  tensorbridge run MODEL --input photo.jpg --std 255 --softmax --top 5 --labels labels.txt`,
		Args: oneArgument("MODEL"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: a.quietly(func(args []string) error { return a.run(args[0], &f) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "write to this `FILE`: .json, .npz or, for one output, .npy or .pb (TensorProto)")
	flags.DurationVar(&f.timeout, "timeout", 0, "give up if the call takes longer than this `DURATION`, such as 500ms or 2m")
	flags.BoolVar(&f.optimize, "optimize", false, "optimize the model first, with these inputs as the sample")
	completeWith(cmd, "timeout")
	f.call.addTo(cmd)
	f.top.addTo(cmd)
	f.inputs.addTo(cmd)
	return cmd
}

// readyCall is a call that has all its inputs.
type readyCall struct {
	model     *tf.Model
	key       string // of the signature; empty for the default
	signature *tf.Signature
	inputs    *inputSet
	form      restjson.Form // of the response
}

// readCall loads the model at path, and reads the inputs for its signature. The
// model is left for the exit to free: Close would wait for a run that has
// outlived its timeout.
func (a *app) readCall(path string, what *callFlags, from *inputFlags) (*readyCall, error) {
	request, err := a.readRequest(from.json)
	if err != nil {
		return nil, badInput(err)
	}
	c := &readyCall{form: request.Form, key: cmp.Or(what.signature, request.Signature)}
	if c.model, err = what.load(path); err != nil {
		return nil, err
	}
	if c.signature, err = what.prepare(c.model, path, c.key, tf.AllowOtherShapes()); err != nil {
		return nil, err
	}
	if c.inputs, err = from.read(path, request, c.signature.Inputs()); err != nil {
		return nil, badInput(err)
	}
	return c, nil
}

func (a *app) run(path string, f *runFlags) error {
	if f.timeout < 0 {
		return usageErrorf("--timeout cannot be negative")
	}
	encode, err := encoderFor(f.output)
	if err != nil {
		return err
	}
	c, err := a.readCall(path, &f.call, &f.inputs)
	if err != nil {
		return err
	}
	classifier, err := f.top.classifier(path, c.signature.Outputs())
	if err != nil {
		return err
	}
	if f.optimize {
		if err := c.optimize(path, &f.call); err != nil {
			return err
		}
	}
	out, err := call(c.signature, c.inputs.tensors, f.timeout)
	if err != nil {
		return err
	}
	if out, err = classifier.apply(out); err != nil {
		return err
	}
	if classifier.top == 0 || f.output != "" {
		return a.writeTo(f.output, func(w io.Writer) error { return encode(w, c.form, out) })
	}
	t, err := classifier.table(out, c.inputs.imagePaths())
	if err != nil {
		return err
	}
	return t.write(a.stdout)
}

func (f *callFlags) prepare(model *tf.Model, path, key string, options ...tf.CallOption) (*tf.Signature, error) {
	switch {
	case f.feed != nil && key != "":
		return nil, usageErrorf("--feed names tensors, so it cannot go with a signature")
	case f.feed != nil || key == "" && len(model.Signatures()) == 0:
		return f.prepareByName(model, path)
	case f.fetch != nil:
		options = append(options, tf.OnlyOutputs(f.fetch...))
	}
	return model.Signature(key, options...)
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
