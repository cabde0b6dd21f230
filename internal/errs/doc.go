// Package errs holds the errors that the packages under tf return, and helpers
// for their messages. Package tf shows them to users under its own types.
package errs
