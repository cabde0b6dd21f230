// Package model is a loaded SavedModel: its signatures, its variables and its
// checkpoints, on one engine.
package model
