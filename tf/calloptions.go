package tf

import "github.com/tensorbridge/tensorbridge/internal/engine"

// CallOption varies a prepared call.
type CallOption func(*callOptions)

type callOptions engine.Options

func collectCallOptions(opts []CallOption) *engine.Options {
	o := new(callOptions)
	for _, opt := range opts {
		if opt != nil {
			opt(o)
		}
	}
	return (*engine.Options)(o)
}

// OnlyOutputs fetches just the named outputs, in this order.
func OnlyOutputs(names ...string) CallOption {
	return func(o *callOptions) { o.Only, o.HasOnly = append(o.Only, names...), true }
}

// KeepOutputs leaves the named outputs, or all of them if none is named, in
// TensorFlow. Such a tensor feeds any model at no cost and outlives the model
// that made it. [ToHost] reads it, and Close frees it at once.
//
// The call copies its inputs, since a kept output could point at one.
func KeepOutputs(names ...string) CallOption {
	return func(o *callOptions) { o.Keep, o.KeepAll = append(o.Keep, names...), o.KeepAll || len(names) == 0 }
}

// IgnoreExtraInputs skips inputs that the signature does not have, which are
// otherwise an error.
func IgnoreExtraInputs() CallOption {
	return func(o *callOptions) { o.IgnoreExtra = true }
}

// AllowOtherShapes lets an input have a shape that the signature does not declare,
// such as a vector for [-1,1], if every op that it reaches is elementwise. A shape
// that broadcasting could grow past the largest input is still an error.
func AllowOtherShapes() CallOption {
	return func(o *callOptions) { o.OtherShapes = true }
}

// ForcePool always runs the graph on TensorFlow's threads. By default a call
// runs there or on the caller's thread, whichever has proved faster.
func ForcePool() CallOption {
	return func(o *callOptions) { o.ForcePool = true }
}
