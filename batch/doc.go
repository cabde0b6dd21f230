// Package batch joins concurrent calls of a signature into one run.
package batch
