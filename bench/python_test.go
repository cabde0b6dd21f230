//go:build python

package main

func init() { withPython = true }
