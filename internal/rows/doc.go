// Package rows reads a CSV or JSON Lines file as batches for a signature, and
// writes outputs as rows of either. It holds only a batch at a time.
package rows
