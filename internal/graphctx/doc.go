// Package graphctx runs several graphs in one session, so that they share
// variables, and moves them to a new session to free the graphs that were removed.
//
// # Locks
//
// Context.changing comes first, then a member's calls, then Context.users, then
// the engine's. Context.mu is never held while another is taken.
package graphctx
