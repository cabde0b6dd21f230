// Package bind moves a call's inputs and outputs to and from the fields of structs.
package bind
