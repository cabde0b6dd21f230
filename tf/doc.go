// Package tf calls TensorFlow models and graphs.
//
// # Calling a model
//
// [LoadSavedModel] loads a model, and [Model.Call] runs its default signature:
//
//	model, err := tf.LoadSavedModel("models/ranker")
//	...
//	defer model.Close()
//	out, err := model.Call(ctx, tf.Tensors{"x": tensor.Vector(features)})
//	...
//	scores, err := tensor.Values[float32](out["y"])
//
// A call borrows its inputs, without copying the large ones, and they are the
// caller's again when it returns. Results are ordinary Go memory. Only the model
// needs a Close.
//
// [Model.Signatures] lists what a model takes and returns, [Model.Signature]
// prepares any of them with [CallOption]s, and [Bind] calls one with structs.
//
// # Going faster
//
// [Signature.CallIndexed] builds no map. [Signature.CallInto] copies outputs
// into tensors that the caller reuses, and [Signature.CallView] does not copy
// them at all. [KeepOutputs] leaves an output in TensorFlow for the next call.
//
// # Variants and devices
//
// A variant tensor, such as an encoded tensormap.Map, is fed and fetched like
// any other. [OpenDevices] copies tensors to a device, and [ToHost] back.
//
// # Serving
//
// Models are safe for any number of goroutines, and use a bounded number of
// threads. A call returns when its context ends, and under overload those
// that could not finish in time are refused early. [WithMaxCalls] caps the load,
// [WithObserver] measures calls, and [ReadStats] counts native memory.
// A [Holder] swaps in new versions under load.
//
// # Graphs
//
// [ImportGraph] reads a GraphDef, and a [Session] runs it by tensor name. A
// [Builder] makes a graph in Go, gradients included. Graphs in one
// [GraphContext] share their variables, which can be read, set, saved and
// restored, as can a model's. [WithTarget] runs any of these on a cluster.
//
// # Errors
//
// Tell errors apart with [errors.Is] and [errors.As]: [*InputError] for what
// the caller passed, [*StatusError] for what TensorFlow reported, [ErrModelClosed],
// [ErrClosed], [ErrOverloaded], and the context's own.
//
// # The TensorFlow library
//
// libtensorflow is opened at first use. [Library] says which was found, or
// where it looked.
package tf
