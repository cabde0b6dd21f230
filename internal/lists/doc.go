// Package lists has the slice helpers that the standard library lacks.
package lists
