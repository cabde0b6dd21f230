//go:build !linux

package npy

import "io"

func reserve(io.Writer, int) {}
