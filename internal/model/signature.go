package model

import (
	"slices"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/engine"
)

// maxVariations bounds what a program can pile up by choosing outputs per request.
const maxVariations = 64

// signature is one of a model's signatures, with the ways it has been prepared.
type signature struct {
	request engine.Request
	plain   *engine.Prepared // with no options
	err     error            // why it could not be prepared
	// neverRuns is why no call can succeed, as far as WarmUp has found.
	neverRuns error
	// variations make asking again cheap, and tell the next version what to warm
	// up. The slice is copied on write.
	variations atomic.Pointer[[]variation]
}

// variation is a signature as prepared with some options.
type variation struct {
	options  engine.Options
	prepared *engine.Prepared
}

func (s *signature) knownVariations() []variation {
	if known := s.variations.Load(); known != nil {
		return *known
	}
	return nil
}

func (s *signature) prepare(e *engine.Engine, o *engine.Options) (*engine.Prepared, error) {
	if o == nil || s.err != nil && len(s.request.Outputs) == 0 {
		return s.plain, s.err
	}
	known := s.knownVariations()
	for i := range known {
		if known[i].options.Equal(o) {
			return known[i].prepared, nil
		}
	}
	prepared, err := e.Prepare(s.request, *o)
	if err != nil {
		return nil, err
	}
	if len(known) < maxVariations { // a race may lose an entry, which costs only preparing it again
		s.variations.Store(new(append(slices.Clip(known), variation{*o, prepared})))
	}
	return prepared, nil
}
