package tf

import (
	"slices"
	"sync/atomic"
)

// maxVaried bounds what a program can pile up by choosing outputs per request.
const maxVaried = 64

// variedSignatures remembers one signature as prepared with different options.
// That makes asking again cheap, and tells a Holder what to warm up.
type variedSignatures struct {
	known atomic.Pointer[[]variedSignature] // copied on write
}

type variedSignature struct {
	options  callOptions
	prepared *Signature
}

func (v *variedSignatures) list() []variedSignature {
	if known := v.known.Load(); known != nil {
		return *known
	}
	return nil
}

func (v *variedSignatures) find(o *callOptions) *Signature {
	known := v.list()
	for i := range known {
		if known[i].options.equal(o) {
			return known[i].prepared
		}
	}
	return nil
}

// add may lose an entry to a race, which costs only preparing it again.
func (v *variedSignatures) add(o *callOptions, prepared *Signature) {
	if known := v.list(); len(known) < maxVaried && v.find(o) == nil {
		v.known.Store(new(append(slices.Clip(known), variedSignature{*o, prepared})))
	}
}

// options returns the options that made each entry.
func (v *variedSignatures) options() [][]CallOption {
	var all [][]CallOption
	for _, entry := range v.list() {
		all = append(all, []CallOption{func(o *callOptions) { *o = entry.options }})
	}
	return all
}

func collectCallOptions(opts []CallOption) *callOptions {
	o := new(callOptions)
	for _, opt := range opts {
		if opt != nil {
			opt(o)
		}
	}
	return o
}

func (o *callOptions) equal(other *callOptions) bool {
	return o.callFlags == other.callFlags && slices.Equal(o.only, other.only) && slices.Equal(o.keep, other.keep)
}
