// Package profile times each op of a call.
package profile
