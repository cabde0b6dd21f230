// Package batch joins concurrent calls of a signature into one run, which for many
// models is several times cheaper for each row. It needs no tuning: a call on an
// idle model starts at once, and the size of batches is learned from their times.
//
// The first dimension of the inputs and outputs counts the rows, and the answer for
// one row must not depend on any other. docs/batching.md has the rules and figures.
package batch

// docs/architecture.md says what each file does. No two of queue.mu, checks.mu and
// request.reading are held together.
