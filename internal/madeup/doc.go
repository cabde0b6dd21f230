// Package madeup makes inputs for a signature, for when the user gave none.
package madeup
