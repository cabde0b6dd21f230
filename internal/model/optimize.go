package model

import (
	"context"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

func (m *Model) optimizeJob(settings optimize.Settings) optimize.Job {
	job := optimize.Job{Engine: m.engine, Variables: m.variables(), Settings: settings}
	job.Initialize = func(e *engine.Engine) error { return m.file.Initialize(e, m.servedNodes()) }
	for _, key := range m.keys() {
		job.Signatures = append(job.Signatures, m.signatures[key].request)
	}
	return job
}

// Optimize rewrites the signatures of a model that nothing else is using, once.
// Calls that were prepared before keep to the graph as saved.
func (m *Model) Optimize(settings optimize.Settings) (err error) {
	if m.optimized, err = optimize.Run(context.Background(), m.optimizeJob(settings)); err != nil {
		return fmt.Errorf("optimize: %w", err)
	}
	for key, rewrites := range m.optimized.Rewrites {
		s := m.signatures[key]
		s.request.Rewrites = rewrites
		s.variations.Store(nil)
		if s.plain, err = m.engine.Prepare(s.request, engine.Options{}); err != nil {
			return fmt.Errorf("optimize: %w", err)
		}
	}
	return nil
}

// WriteOptimized writes a SavedModel that has the portable rewrites of the signatures.
func (m *Model) WriteOptimized(ctx context.Context, dir string, settings optimize.Settings) (_ []optimize.Report, err error) {
	c := &savedmodel.Contents{Signatures: map[string]*tfpb.SignatureDef{}, Beside: m.file.Dir, BlockFusions: true}
	for _, key := range m.keys() {
		c.Signatures[key] = m.file.Meta.SignatureDef[key]
	}
	if c.InitOps, c.Assets, err = m.file.InitOps(m.engine.Graph().Index); err != nil {
		return nil, err
	}
	if c.Graph, err = m.fileGraph(); err != nil {
		return nil, err
	}
	return optimize.Portably(ctx, m.optimizeJob(settings), c, func(roots []string) error {
		state := &savedmodel.Contents{Graph: c.Graph, InitOps: c.InitOps, Assets: c.Assets}
		if err := m.keepNeeded(ctx, state, roots); err != nil {
			return err
		}
		defer state.Close()
		c.Variables, c.Tables = append(c.Variables, state.Variables...), state.Tables
		return savedmodel.Write(ctx, dir, c)
	})
}

// Optimizations returns a report for each signature, or nil if none was asked for.
func (m *Model) Optimizations() []optimize.Report {
	if !m.loaded() || m.optimized == nil {
		return nil
	}
	return m.optimized.Reports
}

func (m *Model) fixed() []string {
	if m.optimized == nil {
		return nil
	}
	return m.optimized.Fixed
}

func (m *Model) checkNotFixed(name string) error {
	if slices.Contains(m.fixed(), name) {
		return errs.Inputf(name, "WithOptimization has fixed the variable %q, since no signature writes it; "+
			"load the model without that option to set, save or restore it", name)
	}
	return nil
}

func (m *Model) checkNoneFixed() error {
	if fixed := m.fixed(); len(fixed) > 0 {
		return m.checkNotFixed(fixed[0])
	}
	return nil
}

// checkReachesNoFixed is for tensors and operations that could change what they reach.
func (m *Model) checkReachesNoFixed(names []string) error {
	if len(m.fixed()) == 0 {
		return nil
	}
	needed := m.engine.Graph().Index.Needed(lists.Map(names, func(name string) string { return graphdef.ParseEndpoint(name).Node }), nil)
	for _, name := range m.fixed() {
		if _, reached := needed[m.variables().Lookup(name).Node]; reached {
			return m.checkNotFixed(name)
		}
	}
	return nil
}
