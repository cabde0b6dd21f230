// Package batch joins concurrent calls of a signature into one run, which for many
// models is several times cheaper for each row. It needs no tuning: a call on an
// idle model starts at once, and the size of batches is learned from their times.
//
// The first dimension of the inputs and outputs counts the rows, and the answer for
// one row must not depend on any other. docs/batching.md has the rules and figures.
//
// # How it works
//
// The engine checks each call, then hands it to a queue (queue.go) that runs as many
// things at once as there are cores. When one ends, the oldest waiting call picks
// others that fit it (pick.go), as many as have proved worth it (costs.go). A job
// (job.go) copies their rows together (rows.go), runs them, at first compares the
// results with those of single calls (check.go), and hands them out.
//
// queue.mu and request.reading are never held together.
package batch
