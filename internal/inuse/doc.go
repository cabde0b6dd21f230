// Package inuse counts the users of something that is freed when it has been
// closed and the last of them has left.
package inuse
