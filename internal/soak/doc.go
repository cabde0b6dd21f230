// Command soak checks that resident memory levels off under the loads of a
// long-lived server. It forces no collection before its last sample, and closes nothing but models.
//
// Run it on Linux, from the root of the checkout:
//
//	go run ./internal/soak
package main
