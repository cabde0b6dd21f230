// Package passes rewrites a graph to run faster. Each pass is one file, matches
// patterns of ops and never names, and keeps every answer but for rounding.
package passes
