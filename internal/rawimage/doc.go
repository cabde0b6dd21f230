// Package rawimage is an image over a decoder's own output, which package images
// reads in place.
package rawimage
