package optimize

import (
	"context"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Portably optimizes with ordinary ops, and assumes nothing of the inputs' shapes. It adds
// the new graphs and their weights to c, which holds the model's graph and signatures, and points
// those at them. While the weights are alive, it calls write with the nodes that the signatures use.
func Portably(ctx context.Context, job Job, c *savedmodel.Contents, write func(roots []string) error) ([]Report, error) {
	job.portable = true
	result, err := run(ctx, job, func(w *workbench, programs []*ir.Program) error {
		addPrograms(c, programs)
		var roots []string
		for i, req := range job.Signatures {
			if rewrites := w.result.Rewrites[req.Key]; len(rewrites) > 0 {
				req = w.redirectSignature(c, req, rewrites[0], i)
			}
			roots = append(roots, nodesOf(req)...)
		}
		return write(roots)
	})
	if err != nil {
		return nil, err
	}
	return result.Reports, nil
}

// addPrograms gives each weight one node, however many programs read it.
func addPrograms(c *savedmodel.Contents, programs []*ir.Program) {
	if c.Graph.Library == nil {
		c.Graph.Library = new(tfpb.FunctionDefLibrary)
	}
	handles := map[*tensor.Tensor]string{}
	for _, p := range programs {
		c.Graph.Node = append(c.Graph.Node, p.Def.Node...)
		known, defs := graphdef.Functions(c.Graph), graphdef.ByName(p.Def.Node)
		for _, f := range p.Def.Library.Function {
			if known[f.Signature.Name] == nil {
				c.Graph.Library.Function = append(c.Graph.Library.Function, f)
			}
		}
		for _, weight := range p.Weights {
			if handles[weight.Value] == "" {
				handles[weight.Value] = weight.Handle
				c.Variables = append(c.Variables, savedmodel.Variable{Node: weight.Handle, Value: weight.Value})
			}
			defs[weight.Read].Input[0] = handles[weight.Value]
		}
	}
}

// redirectSignature has each output wait for the checks, since a SignatureDef names no targets.
func (w *workbench) redirectSignature(c *savedmodel.Contents, req engine.Request, r engine.Rewrite, number int) engine.Request {
	added := &graphdef.Nodes{Scope: fmt.Sprint(w.newScope(), "outputs_", number, "/")}
	inputs, outputs := map[graphdef.Endpoint]string{}, map[graphdef.Endpoint]string{}
	r.Outputs = slices.Clone(r.Outputs)
	for i, out := range req.Outputs {
		after := lists.Map(r.Targets, func(name string) string { return "^" + name })
		r.Outputs[i] = added.Add("Identity", graphdef.Attrs{"T": graphdef.Type(out.DType)}, append([]string{r.Outputs[i]}, after...)...) + ":0"
		outputs[out.At] = r.Outputs[i]
	}
	for i, in := range req.Inputs {
		inputs[in.At] = r.Inputs[i] + ":0"
	}
	c.Graph.Node = append(c.Graph.Node, added.List...)
	c.Signatures[req.Key] = savedmodel.RenameTensors(c.Signatures[req.Key], inputs, outputs)
	return redirected(req, &ir.Program{Inputs: r.Inputs, Outputs: r.Outputs})
}
