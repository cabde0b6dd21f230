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
)

// optimize is the last step of making a model. It does nothing if settings is nil.
func (m *Model) optimize(settings *optimize.Settings) (err error) {
	if settings == nil {
		return nil
	}
	job := optimize.Job{Engine: m.engine, Variables: m.variables(), Settings: *settings}
	if m.file != nil {
		job.Initialize = func(e *engine.Engine) error { return m.file.Initialize(e, m.servedNodes()) }
	}
	for _, key := range m.keys() {
		req := m.signatures[key].request
		req.Key = key // a signature that could not be read has none
		job.Signatures = append(job.Signatures, req)
	}
	if m.optimized, err = optimize.Run(context.Background(), job); err != nil {
		return fmt.Errorf("optimize: %w", err)
	}
	for key, rewrites := range m.optimized.Rewrites {
		s := m.signatures[key]
		s.request.Rewrites = rewrites
		if s.plain, err = m.engine.Prepare(s.request, engine.Options{}); err != nil {
			return fmt.Errorf("optimize: %w", err)
		}
	}
	return nil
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
