package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/tf"
)

type profileFlags struct {
	call     callFlags
	inputs   inputFlags
	output   string
	optimize bool
}

func (a *app) profileCommand() *cobra.Command {
	var f profileFlags
	cmd := &cobra.Command{
		Use:   "profile MODEL",
		Short: "Show where a SavedModel spends its time",
		Long: `Call a signature several times, and show its time by op type and by node.
Give inputs as for run. Without any, they are made up.`,
		Example: `  tensorbridge profile MODEL --optimize
  tensorbridge profile MODEL -o model.pprof && go tool pprof -http localhost:8080 model.pprof`,
		Args: oneArgument("MODEL"),
		RunE: a.quietly(func(args []string) error { return a.profile(args[0], &f) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "also write every node to this `FILE`: .json, or .pprof for go tool pprof; - for only JSON, on stdout")
	flags.BoolVar(&f.optimize, "optimize", false, "profile the model before and after optimizing it; a .pprof holds the second")
	f.call.addTo(cmd)
	f.inputs.addTo(cmd)
	return cmd
}

// profiles has a second profile only if the model was optimized.
type profiles struct {
	*tf.Profile
	Optimized *tf.Profile `json:"optimized,omitempty"`
}

func (a *app) profile(path string, f *profileFlags) (err error) {
	kind := filepath.Ext(f.output)
	if !isStdout(f.output) && kind != ".json" && kind != ".pprof" {
		return usageErrorf("--output must end in .json or .pprof")
	}
	c, err := a.readCall(path, &f.call, &f.inputs)
	if err != nil {
		return err
	}
	var p profiles
	if p.Profile, err = c.signature.Profile(context.Background(), c.inputs.tensors); err != nil {
		return err
	}
	text, last := p.String(), p.Profile
	if f.optimize {
		if err := c.optimize(path, &f.call); err != nil {
			return err
		}
		if p.Optimized, err = c.signature.Profile(context.Background(), c.inputs.tensors); err != nil {
			return err
		}
		text, last = fmt.Sprintf("As saved\n\n%s\nOptimized\n\n%s\n%s", text, c.report(), p.Optimized), p.Optimized
	}
	if f.output != "-" {
		fmt.Fprint(a.stdout, printableLines(text))
	}
	switch {
	case f.output == "":
		return nil
	case kind == ".pprof":
		return a.writeTo(f.output, last.WritePprof)
	}
	return a.writeTo(f.output, func(w io.Writer) error { return json.NewEncoder(w).Encode(p) })
}

// report says what optimizing made of the call's signature.
func (c *readyCall) report() string {
	for _, o := range c.model.Optimizations() {
		if o.Signature == c.internals().Key(c.key) {
			return o.String()
		}
	}
	return ""
}
