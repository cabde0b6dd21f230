// Package ir holds one signature as a graph that is easy to rewrite: its functions
// inlined, its fixed variables as constants, and a shape for every tensor.
//
// It takes only signatures that change no state. So their nodes can run in any
// order, and control edges matter only behind a check, such as an Assert.
package ir
