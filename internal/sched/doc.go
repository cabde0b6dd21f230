// Package sched decides which calls run when, and on which threads. It knows
// nothing of TensorFlow.
package sched
