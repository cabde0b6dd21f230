// Package front is the path that every request takes, whatever its protocol:
// limits, the choice of a version, metrics and the log.
package front
