package rawimage

// The place of an extended WebP's flags, and two of them.
const (
	webPFlags    = 20
	webPAlpha    = 1 << 4
	webPAnimated = 1 << 1
)

// IsOpaqueWebPAnimation reports whether file is an animated WebP with no alpha.
// For one, TensorFlow 2.21 allocates three channels and writes four.
func IsOpaqueWebPAnimation[File string | []byte](file File) bool {
	return len(file) > webPFlags && string(file[:4]) == "RIFF" && string(file[8:16]) == "WEBPVP8X" &&
		file[webPFlags]&(webPAnimated|webPAlpha) == webPAnimated
}
