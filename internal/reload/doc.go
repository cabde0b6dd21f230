// Package reload holds the current version of something, and swaps in the next
// without failing a use of the last. It knows nothing of TensorFlow.
package reload
