// Package engine owns one TensorFlow session, and the one path that every call
// takes: check, admit, feed, run, fetch. Models, sessions and graph contexts all
// run their calls on an [Engine].
//
// # Locks
//
// A call takes its places in this order: its [Member], the engine's users, the
// user's limit, a core, its lane, its elements if it takes any, the limit that
// lanes share, and a pool. Engine.mu is taken
// before the locks of native.Session and graphdef.Index, and is never held
// during a run. The locks of claims and lateRuns are taken last.
package engine
