package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/internal/filekind"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
)

func (a *app) inspectCommand() *cobra.Command {
	var (
		asJSON bool
		flags  modelFlags
	)
	cmd := &cobra.Command{
		Use:   "inspect MODEL|FILE",
		Short: "Show what a model, graph or tensor file holds",
		Long: `Show the signatures of a SavedModel, the operations of a GraphDef, a MetaGraph
or a model with no signature, or the tensors in a TensorProto, a flat tensor map,
a .npy or a .npz file. Maps, lists and optionals are opened. The kind of file is
told from its contents.

The table shortens large tensors, and JSON gives every value. Only models and
graphs need TensorFlow.`,
		Example: `  tensorbridge inspect MODEL
  tensorbridge inspect map.pb --json`,
		Args: oneArgument("MODEL or FILE"),
		RunE: a.quietly(func(args []string) error {
			r, err := inspect(args[0], &flags)
			if err != nil {
				return err
			}
			if c, ok := r.(*contents); ok && asJSON {
				if err := c.checkJSONSize(); err != nil {
					return badInput(fmt.Errorf("inspect %s: %w", args[0], err))
				}
			}
			return show(a.stdout, r, asJSON)
		}),
	}
	addJSONFlag(cmd, &asJSON)
	flags.addTo(cmd)
	return cmd
}

func inspect(path string, flags *modelFlags) (report, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, badInput(err)
	}
	if info.IsDir() || modelPath(path) != path {
		return inspectModel(path, flags)
	}
	f, err := openInput(path)
	if err != nil {
		return nil, badInput(err)
	}
	defer f.Close()
	r, err := inspectFile(f, flags.opLibraries)
	if err != nil {
		return nil, badInput(fmt.Errorf("inspect %s: %w", path, err))
	}
	return r, nil
}

// inspectModel shows the operations of a model that has no signature.
func inspectModel(path string, flags *modelFlags) (report, error) {
	model, err := flags.load(path)
	if err != nil {
		return nil, err
	}
	r := describeModel(model)
	if err := model.Close(); err != nil || len(r.Signatures) > 0 {
		return r, err
	}
	graphDef, err := flags.graphDef(path)
	if err != nil {
		return nil, err
	}
	return describeGraph(graphDef, nil)
}

func inspectFile(f *inputFile, opLibraries []string) (report, error) {
	switch f.kind.Class {
	case filekind.NumPy:
		t, err := f.array()
		if err != nil {
			return nil, err
		}
		return describeTensorFile("npy", t)
	case filekind.Zip:
		arrays, err := f.archive()
		if err != nil {
			return nil, err
		}
		m, err := tensormap.FromMap(arrays)
		if err != nil {
			return nil, err
		}
		return describeMapFile("npz", m)
	}

	// The rest have no mark, so each reader gets a try, the strictest first. Only
	// a flat file can be larger than a protobuf.
	if f.size > maxFileBytes {
		m, err := tensormap.OpenFlat(f.file.Name())
		if err != nil {
			return nil, f.explain(err)
		}
		return describeMapFile("flat", m)
	}
	data, err := f.bytes()
	if err != nil {
		return nil, err
	}
	m, flatErr := tensormap.ParseFlat(data)
	if flatErr == nil {
		return describeMapFile("flat", m)
	}
	t, tensorErr := parseTensorProto(data)
	if tensorErr == nil {
		return describeTensorFile("tensor_proto", t)
	}
	graph, graphErr := describeGraph(data, opLibraries)
	if graphErr == nil {
		return graph, nil
	}
	if f.kind.Class == filekind.Text {
		return nil, fmt.Errorf("it is text, and as a GraphDef or MetaGraph in text form: %w", graphErr)
	}
	return nil, f.explain(fmt.Errorf("no reader takes this file\n  as a flat file: %w\n  as a binary TensorProto: %w\n  as a GraphDef or MetaGraph: %w",
		flatErr, tensorErr, graphErr))
}

type modelReport struct {
	Format     string            `json:"format"`
	Signatures []signatureReport `json:"signatures"`
}

type signatureReport struct {
	Key     text         `json:"key"`
	Inputs  []specReport `json:"inputs"`
	Outputs []specReport `json:"outputs"`
}

type specReport struct {
	Name     text         `json:"name"`
	DType    string       `json:"dtype"`
	Shape    tensor.Shape `json:"shape"` // null for any rank
	Optional bool         `json:"optional,omitempty"`
}

func describeSpecs(specs []tf.Spec) []specReport {
	reports := make([]specReport, len(specs))
	for i, spec := range specs {
		reports[i] = specReport{Name: text(spec.Name), DType: spec.DType.String(), Optional: spec.Optional}
		if !spec.AnyRank {
			reports[i].Shape = append(tensor.Shape{}, spec.Shape...)
		}
	}
	return reports
}

func (s specReport) shape() string {
	if s.Shape == nil {
		return "[...]"
	}
	return s.Shape.String()
}

func describeModel(model *tf.Model) *modelReport {
	r := &modelReport{Format: "saved_model", Signatures: []signatureReport{}}
	for _, s := range model.Signatures() {
		r.Signatures = append(r.Signatures, signatureReport{text(s.Key), describeSpecs(s.Inputs), describeSpecs(s.Outputs)})
	}
	return r
}

func (r *modelReport) table() table {
	t := table{{"SIGNATURE", "ROLE", "NAME", "DTYPE", "SHAPE"}}
	for _, s := range r.Signatures {
		for i, spec := range slices.Concat(s.Inputs, s.Outputs) {
			role := "input"
			if i >= len(s.Inputs) {
				role = "output"
			} else if spec.Optional {
				role = "optional input"
			}
			t.add(string(s.Key), role, string(spec.Name), spec.DType, spec.shape())
		}
	}
	return t
}
