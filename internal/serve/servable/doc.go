// Package servable is one loaded version of a model, as TF Serving's protocols
// see it: its warm-up, its batching, and what each method means.
package servable
