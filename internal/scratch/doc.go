// Package scratch lets tf have tensor.Of copy into memory that it reuses, with no
// exported name for that. Without it, a bound call on large nested slices takes
// from a fifth longer to twice as long.
package scratch
