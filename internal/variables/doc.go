// Package variables reads and writes the variables of an engine's graph by name.
package variables
