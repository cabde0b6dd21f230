package optimize

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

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

// readVariables takes as fixed each variable of numbers that no signature could write.
func (w *workbench) readVariables() (err error) {
	var nodes []*tfpb.NodeDef
	used := map[string]bool{}
	for _, req := range w.Signatures {
		for name := range w.needed(req) {
			if def := w.ir.Defs[name]; def != nil && !used[name] {
				nodes, used[name] = append(nodes, def), true
			}
		}
	}
	written := (&writeFinder{w.ir.Functions, map[string]*writes{}}).among(nodes, w.ir.Defs)
	// Reading all at once saves a run, and fails only if one has no value.
	w.variables = w.Variables.List()
	if w.values, err = w.Variables.GetAll(w.ctx, w.variables); err != nil {
		if w.variables, _, err = w.Variables.Split(w.ctx); err != nil {
			return err
		}
		if w.values, err = w.Variables.GetAll(w.ctx, w.variables); err != nil {
			return err
		}
	}
	w.tensors, w.fixed = slices.Clone(w.values), map[string]*tensor.Tensor{}
	for i, v := range w.variables {
		if written.untraced || written.variables[v.Name] || v.DType.Size() == 0 {
			continue
		}
		if w.fixed[v.Name], err = toHostIfSmall(w.values[i]); err != nil {
			return err
		}
	}
	return nil
}

func toHostIfSmall(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.NumElements()*t.DType().Size() > ir.MaxConstBytes {
		return t, nil
	}
	return native.ToHost(t, tensor.Limits{})
}

func (w *workbench) weight(node string) *tensor.Tensor {
	if def := w.ir.Defs[node]; graphdef.IsVariable(def.GetOp()) {
		return w.fixed[variables.DeclaredBy(def).Name]
	}
	return nil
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

// start returns a new session that has only a program.
func (w *workbench) start(p *ir.Program) (*engine.Engine, error) {
	serialized, err := proto.Marshal(p.Def)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(serialized, w.config)
	if err != nil {
		return nil, err
	}
	w.trials = append(w.trials, e)
	return e, w.setWeights(e, p)
}

// addTo adds programs to a session that has the model.
func (w *workbench) addTo(e *engine.Engine, programs ...*ir.Program) error {
	for _, p := range programs {
		if err := e.Extend(p.Def); err != nil {
			return err
		}
	}
	return w.setWeights(e, programs...)
}

// setWeights copies none of those that TensorFlow holds.
func (w *workbench) setWeights(e *engine.Engine, programs ...*ir.Program) error {
	feeds, assigns := engine.Tensors{}, []string{}
	for _, p := range programs {
		for _, weight := range p.Weights {
			feeds[weight.Feed], assigns = weight.Value, append(assigns, weight.Assign)
		}
	}
	if len(assigns) == 0 {
		return nil
	}
	return session.RunTargets(w.ctx, e, feeds, assigns...)
}

// copyOfModel returns a session that has the model's graph and state. Even a call
// that only reads can change how TensorFlow holds a variable, so trials run there.
func (w *workbench) copyOfModel() (*engine.Engine, error) {
	if w.copied != nil {
		return w.copied, nil
	}
	serialize := func() ([]byte, error) { return proto.Marshal(w.def) }
	if w.hasOtherState() { // then it needs the nodes that fill them too
		serialize = w.Engine.Graph().Native.Export
	}
	serialized, err := serialize()
	if err != nil {
		return nil, err
	}
	e, err := engine.New(serialized, w.config)
	if err != nil {
		return nil, err
	}
	if err := w.fill(e); err != nil {
		return nil, errors.Join(fmt.Errorf("copy the model: %w", err), e.Close())
	}
	w.copied = e
	return e, nil
}

func (w *workbench) fill(e *engine.Engine) error {
	if w.hasOtherState() {
		if err := w.Initialize(e); err != nil {
			return err
		}
	}
	set := variables.NewSet(e, lists.Map(w.variables, (*variables.Variable).Clone)...)
	return set.PutAll(w.ctx, lists.Map(w.variables, func(v *variables.Variable) *variables.Variable { return set.Lookup(v.Name) }), w.values)
}

// hasOtherState reports whether the signatures use tables, or other resources that are not variables of the graph itself.
func (w *workbench) hasOtherState() bool {
	holds := func(def *tfpb.NodeDef) bool {
		op, ok := graphdef.LookupOp(def.Op)
		return ok && op.Attr("shared_name") != nil
	}
	for _, def := range w.ir.Defs {
		if holds(def) && !graphdef.IsVariable(def.Op) {
			return true
		}
	}
	for _, f := range w.ir.Functions {
		if slices.ContainsFunc(f.NodeDef, holds) {
			return true
		}
	}
	return false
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

// prepare readies a program to run on trial in place of a signature.
func (w *workbench) prepare(p *ir.Program, req engine.Request) (_ *engine.Prepared, err error) {
	var e *engine.Engine
	if !p.UsesModel {
		e, err = w.start(p)
	} else if e, err = w.copyOfModel(); err == nil {
		err = w.addTo(e, p)
	}
	if err != nil {
		return nil, err
	}
	return e.Prepare(redirected(req, p), engine.Options{})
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

func (w *workbench) closeTrials() {
	for _, e := range w.trials {
		_ = e.Close() // it fails only to say that a loop will be freed later
	}
	w.trials = nil
}

func (w *workbench) closeSessions() {
	if w.copied != nil {
		w.trials, w.copied = append(w.trials, w.copied), nil
	}
	w.closeTrials()
}

func (w *workbench) close() {
	w.closeSessions()
	native.CloseAll(w.tensors)
	*w = workbench{}
	debug.FreeOSMemory()
	cbridge.TrimHeap()
}
