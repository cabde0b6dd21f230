// Package tensor holds the values that TensorFlow graphs take and return.
package tensor
