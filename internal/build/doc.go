// Package build makes a graph from Go, one checked node at a time, with
// functions, variables and gradients. Package tf documents its Builder.
package build
