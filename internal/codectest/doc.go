// Package codectest holds what the tests of several packages share: TensorProtos
// recorded from Python TensorFlow, and variants that must never reach it.
package codectest
