package optimize

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
)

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
