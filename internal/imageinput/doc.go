// Package imageinput feeds image files to one input of a signature. It reads the
// layout, size and dtype from the input, and leaves decoding to package imagefiles.
package imageinput
