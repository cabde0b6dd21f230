// Package checkpoint reads and writes TensorFlow's checkpoint files, and replaces
// them so that a failure leaves the earlier ones whole.
package checkpoint
