// Package errs holds the errors that the packages under tf return, and helpers
// for their messages. Package tf exports them under its own names.
package errs
