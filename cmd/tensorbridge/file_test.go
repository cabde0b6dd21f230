package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func zipOf(t *testing.T, names ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range names {
		_, err := archive.Create(name)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return file.Bytes()
}

func TestAFileOfTheWrongKindIsNamedForWhatItIs(t *testing.T) {
	var packed bytes.Buffer
	require.NoError(t, gzip.NewWriter(&packed).Close())
	for _, c := range []struct {
		name, want string
		data       []byte
	}{
		{"data", "a CSV file", []byte("BMI,age\n20.5,31\n22,45\n")},
		{"model.tar.gz", "gzip: unpack it", packed.Bytes()},
		{"data", "a zip archive", zipOf(t, "saved_model.pb")},
		{"data", "an Excel workbook", zipOf(t, "[Content_Types].xml", "xl/workbook.xml")},
		{"model.keras", "a Keras file", zipOf(t, "config.json")},
		{"model.h5", "an HDF5 file", []byte("\x89HDF\r\n\x1a\n\x00\x00")},
		{"model", "a TensorFlow Lite model", []byte("\x1c\x00\x00\x00TFL3\x00\x00")},
		{"model.onnx", "an ONNX model", []byte("\x08\x07\x12\x07pytorch\x00")},
		{"photo.jpg", "the HEIC format", []byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic")},
		{"x.npy", "a Git LFS pointer", []byte("version https://git-lfs.github.com/spec/v1\n")},
	} {
		path := tempFile(t, c.name, c.data)
		for _, args := range [][]string{{"inspect", path}, {"run", path}, {"run", models + "affine", "-i", path}, {"run", model, "--json", path}} {
			r := invoke("", args...)
			assert.Equal(t, exitBadInput, r.code, args)
			assert.Contains(t, r.stderr, strings.TrimSuffix(c.want, " file"), args)
		}
	}
}
