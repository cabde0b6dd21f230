package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/internal/checkpoint"
	loaded "github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/tf"
)

type optimizeFlags struct {
	call   callFlags
	inputs inputFlags
	output string
}

func (a *app) optimizeCommand() *cobra.Command {
	var f optimizeFlags
	cmd := &cobra.Command{
		Use:   "optimize MODEL -o DIR",
		Short: "Write a faster SavedModel that any TensorFlow loads",
		Long: `Rewrite each signature of the SavedModel in MODEL into a faster graph, check it against
the model as saved, and write the result to DIR, which must be new or empty.
A signature that would change, or be no faster, is written as it was.

Give a typical input as for run. Without one, inputs are made up.
The result has the signatures, but not the Python objects, of the model.`,
		Example: `  tensorbridge optimize MODEL -o fast
  tensorbridge optimize MODEL -o fast --input x=batch.npy`,
		Args: oneArgument("MODEL"),
		RunE: a.quietly(func(args []string) error { return a.optimize(args[0], &f) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "write the SavedModel to this `DIR`")
	flags.StringVarP(&f.call.signature, "signature", "s", "", "the inputs are for the signature with this `KEY` (default: serving_default)")
	f.call.modelFlags.addTo(cmd)
	f.inputs.addTo(cmd)
	return cmd
}

func (a *app) optimize(path string, f *optimizeFlags) error {
	if isStdout(f.output) {
		return usageErrorf("optimize needs --output DIR")
	}
	if err := checkpoint.CheckNewFolder(f.output); err != nil { // before the work, not after it
		return badInput(err)
	}
	c, err := a.readSample(path, f)
	if err != nil {
		return err
	}
	if len(c.model.Signatures()) == 0 {
		return badInput(fmt.Errorf("%s has no signature to optimize", path))
	}
	settings := c.optimizing()
	if a.terminal != nil {
		settings.Progress = func(signature, step string) { fmt.Fprintf(a.terminal, "%q: %s\n", signature, step) }
	}
	reports, err := c.internals().WriteOptimized(context.Background(), f.output, settings)
	if err != nil {
		return err
	}
	for _, r := range reports {
		fmt.Fprint(a.stdout, printableLines(r.String()))
	}
	return nil
}

// readSample needs no signature if there are no inputs.
func (a *app) readSample(path string, f *optimizeFlags) (*readyCall, error) {
	if f.inputs.json == "" && f.inputs.files == nil {
		m, err := f.call.load(path)
		return &readyCall{model: m, inputs: new(inputSet)}, err
	}
	c, err := a.readCall(path, &f.call, &f.inputs)
	if err != nil {
		return nil, err
	}
	_, err = c.signature.Call(context.Background(), c.inputs.tensors) // so that a bad sample is not passed over
	return c, err
}

func (c *readyCall) internals() *loaded.Model { return (*loaded.Model)(c.model) }

func (c *readyCall) optimizing() optimize.Settings {
	return optimize.Settings{Samples: []tf.Tensors{c.inputs.tensors}}
}

// optimize has the call use the optimized graph, and its inputs serve as the sample.
func (c *readyCall) optimize(path string, what *callFlags) (err error) {
	if what.feed != nil || len(c.model.Signatures()) == 0 {
		return usageErrorf("--optimize works only on signatures")
	}
	if err := c.internals().Optimize(c.optimizing()); err != nil {
		return err
	}
	c.signature, err = what.prepare(c.model, path, c.key, tf.AllowOtherShapes())
	return err
}
