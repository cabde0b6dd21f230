// Package configfile reads TF Serving's config files, which are protobuf's text format.
package configfile
