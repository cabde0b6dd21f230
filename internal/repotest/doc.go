// Package repotest holds the tests that look at the whole repository: that the
// Go code in the manual compiles, and that imports respect the layers.
package repotest
