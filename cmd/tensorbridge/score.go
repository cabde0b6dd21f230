package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/internal/rows"
)

var formats = map[string]rows.Format{"csv": rows.CSV, "jsonl": rows.JSONLines}

type scoreFlags struct {
	call           callFlags
	top            topFlags
	images         imageFlags
	output, format string
	columns, keep  []string
	decimalComma   bool
	batchSize      int
}

func (a *app) scoreCommand() *cobra.Command {
	var f scoreFlags
	cmd := &cobra.Command{
		Use:   "score MODEL FILE...",
		Short: "Call a SavedModel on every row of a table, or on many images",
		Long: `Call a signature of the SavedModel in the folder MODEL on every row of a CSV or
JSON Lines file, or of stdin if FILE is -. Or call it on images, and on all those
in folders. The output has one row for each, in order.

Each input takes the column or key of its own name, unless --column says otherwise.
Other columns are ignored. The first bad row ends the job, and the error gives its line.`,
		Example: `  tensorbridge score MODEL customers.csv --keep id --output scores.csv
  tensorbridge score MODEL iris.csv --column x=sepal_length..petal_width --top 1
  tensorbridge score MODEL photos/ --softmax --top 3`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return usageErrorf("score takes a MODEL, then a table, images or folders")
			}
			return nil
		},
		RunE: a.quietly(func(args []string) error { return a.score(args[0], args[1:], &f) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "write to this `FILE`: .csv or .jsonl")
	flags.StringVar(&f.format, "format", "", "write this `FORMAT`: csv or jsonl (default: by --output, or the table's own, or csv)")
	flags.StringArrayVarP(&f.columns, "column", "c", nil, "feed an input from other columns, as `INPUT=A`, INPUT=A,B,C or INPUT=A..C; can be repeated")
	flags.StringSliceVarP(&f.keep, "keep", "k", nil, "copy these `COLUMNS` to the output")
	flags.BoolVar(&f.decimalComma, "decimal-comma", false, "read 1,5 in a CSV as one and a half")
	flags.IntVar(&f.batchSize, "batch-size", 0, fmt.Sprintf("call the model on up to `N` rows at once (default: by the length of the rows, or %d images)", imagesAtOnce))
	completeWith(cmd, "format", "csv", "jsonl")
	for _, name := range []string{"column", "keep", "batch-size"} {
		completeWith(cmd, name)
	}
	f.call.addTo(cmd)
	f.top.addTo(cmd)
	f.images.addTo(cmd)
	return cmd
}

// check finds the slips that need no model, and leaves format empty only if the input is to decide.
func (f *scoreFlags) check() error {
	if f.batchSize < 0 {
		return usageErrorf("--batch-size cannot be negative")
	}
	if extension := strings.ToLower(filepath.Ext(f.output)); f.format == "" && extension != "" {
		if f.format = map[string]string{".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}[extension]; f.format == "" {
			return usageErrorf("--output ends in .csv or .jsonl, not %s; for another name, pass --format", extension)
		}
	}
	if _, err := choose("--format", cmp.Or(f.format, "csv"), formats); err != nil {
		return err
	}
	return checkOutput(f.output)
}

func (a *app) score(path string, files []string, f *scoreFlags) error {
	if err := f.check(); err != nil {
		return err
	}
	table, images, err := a.openRows(files)
	if err != nil {
		return badInput(err)
	}
	if table != nil {
		defer table.Close()
	}
	model, err := f.call.load(path) // left for the exit to free
	if err != nil {
		return err
	}
	job := &job{}
	if job.signature, err = f.call.prepare(model, path, f.call.signature); err != nil {
		return err
	}
	if job.classifier, err = f.top.classifier(path, job.signature.Outputs()); err != nil {
		return err
	}
	if table != nil {
		job.source, err = f.tableSource(table, files[0], job.signature.Inputs())
	} else {
		job.source, err = f.imageSource(images, path, job.signature.Inputs())
	}
	if err != nil {
		return badInput(err)
	}
	layout := rows.Layout{Format: job.source.format, Keep: job.source.keep, KeptFrom: job.source.format, Outputs: job.outputs()}
	if f.format != "" {
		layout.Format = formats[f.format]
	}
	progressTo := a.terminal
	return a.writeTo(f.output, func(w io.Writer) error {
		if isTerminal(w) { // the rows themselves show the progress
			w, progressTo = printableWriter{w}, nil
		}
		writer, err := rows.NewWriter(w, layout)
		if err != nil {
			return usageErrorf("%w", err)
		}
		bar := newProgress(progressTo, job.source.total)
		defer bar.clear()
		return job.run(writer, bar)
	})
}
