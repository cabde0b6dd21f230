// Package filekind tells what a file is from its first bytes, so that the command
// can pick a reader, or say what it was given instead.
package filekind
