package optimize

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// workbench holds what lives only while a model is being optimized.
type workbench struct {
	Job
	ctx    context.Context
	ir     ir.Model
	def    *tfpb.GraphDef // what the signatures need of the model's graph
	config engine.Config

	variables []*variables.Variable // those that the signatures use, and that have values
	values    []*tensor.Tensor      // theirs, sharing the model's memory
	fixed     map[string]*tensor.Tensor

	copied     *engine.Engine // a copy of the model, once one is needed
	trials     []*engine.Engine
	tensors    []*tensor.Tensor // to close
	scopes     int
	usedScopes map[string]bool
	result     *Result
}

func (w *workbench) open() (err error) {
	def, err := w.Engine.Graph().Export()
	if err != nil {
		return err
	}
	w.def, w.usedScopes = def, map[string]bool{}
	for _, node := range def.Node {
		scope, _, _ := strings.Cut(node.Name, "/")
		w.usedScopes[scope] = true
	}
	var roots []string
	for _, req := range w.Signatures {
		roots = append(roots, nodesOf(req)...)
	}
	graphdef.RemoveBarriers(def) // each session adds those that it needs
	graphdef.KeepNeeded(def, roots)
	w.config = w.Engine.Config()
	w.config.Observer, w.config.Limit = nil, nil
	w.ir = ir.Model{Defs: graphdef.ByName(def.Node), Functions: graphdef.Functions(def), Versions: def.Versions, Weight: w.weight, Evaluate: w.evaluate, Portable: w.portable}
	if w.ir.HasGPU, err = hasGPU(w.config.Config); err != nil {
		return err
	}
	return w.readVariables()
}

func hasGPU(c native.Config) (bool, error) {
	devices, err := native.OpenDevices(&c)
	if err != nil {
		return false, err
	}
	defer devices.Close()
	return slices.ContainsFunc(devices.List(), func(d cbridge.Device) bool { return d.Type != "CPU" && d.Type != "XLA_CPU" }), nil
}

func (w *workbench) needed(req engine.Request) map[string]graphdef.Node {
	roots := append(lists.Map(req.Outputs, func(p engine.Port) string { return p.At.Node }), req.Targets...)
	return w.Engine.Graph().Index.Needed(roots, endpoints(req.Inputs))
}

func nodesOf(req engine.Request) []string {
	return append(lists.Map(slices.Concat(req.Inputs, req.Outputs), func(p engine.Port) string { return p.At.Node }), req.Targets...)
}

func endpoints(ports engine.Ports) []graphdef.Endpoint {
	return lists.Map(ports, func(p engine.Port) graphdef.Endpoint { return p.At })
}

func (w *workbench) evaluate(p *ir.Program) (values []*tensor.Tensor, err error) {
	e, err := w.start(p)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	prepared, err := session.New(e).Prepare(nil, p.Outputs, nil, engine.Options{Flags: engine.Flags{KeepAll: true}})
	if err != nil {
		return nil, err
	}
	if values, err = prepared.Run(w.ctx); err != nil {
		return nil, err
	}
	w.tensors = append(w.tensors, values...)
	for i := range values {
		if values[i], err = toHostIfSmall(values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// newScope passes over those of a model that was optimized before.
func (w *workbench) newScope() string {
	for {
		w.scopes++
		if scope := fmt.Sprint("optimized_", w.scopes); !w.usedScopes[scope] {
			return scope + "/"
		}
	}
}

// redirected returns a signature as a program computes it.
func redirected(req engine.Request, p *ir.Program) engine.Request {
	moved := func(ports engine.Ports, to []string) engine.Ports {
		ports = slices.Clone(ports)
		for i := range ports {
			ports[i].At = graphdef.ParseEndpoint(to[i])
		}
		return ports
	}
	return engine.Request{Key: req.Key, Inputs: moved(req.Inputs, p.Inputs), Outputs: moved(req.Outputs, p.Outputs), Targets: p.Targets}
}

func (w *workbench) close() {
	w.closeSessions()
	native.CloseAll(w.tensors)
	*w = workbench{}
	debug.FreeOSMemory()
	cbridge.TrimHeap()
}
