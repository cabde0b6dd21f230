package npy_test

import (
	"archive/zip"
	"bytes"
	"io"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

func Benchmark(b *testing.B) {
	values, words := make([]float32, 2000*2000), make([]string, 100_000)
	for i := range values {
		values[i] = rand.Float32()
	}
	for i := range words {
		words[i] = "word" + strconv.Itoa(i)
	}
	large := must(tensor.FromSlice(values, tensor.Shape{2000, 2000}))
	encode := func(t *tensor.Tensor) []byte {
		var out bytes.Buffer
		must(0, npy.Write(&out, t))
		return out.Bytes()
	}
	plain := encode(large)
	for name, data := range map[string][]byte{
		"small":     encode(tensor.Vector(values[:4])),
		"large":     plain,
		"fortran":   bytes.Replace(plain, []byte("False"), []byte("True "), 1),
		"bigendian": bytes.Replace(plain, []byte("<f4"), []byte(">f4"), 1),
		"strings":   encode(tensor.Vector(words)),
	} {
		f := create(b, name)
		must(f.Write(data))
		b.Run("Read/"+name, func(b *testing.B) {
			for b.Loop() {
				must(f.Seek(0, io.SeekStart))
				must(npy.Read(f))
			}
		})
	}
	for name, method := range map[string]uint16{"stored": zip.Store, "deflated": zip.Deflate} {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		must(must(w.CreateHeader(&zip.FileHeader{Name: "x.npy", Method: method})).Write(plain))
		must(0, w.Close())
		b.Run("ReadArchive/"+name, func(b *testing.B) {
			for b.Loop() {
				must(readArchive(archive.Bytes()))
			}
		})
	}
	f := create(b, "out")
	for name, write := range map[string]func() error{
		"Write/large":   func() error { return npy.Write(f, large) },
		"Write/strings": func() error { return npy.Write(f, tensor.Vector(words)) },
		"WriteArchive":  func() error { return npy.WriteArchive(f, map[string]*tensor.Tensor{"x": large}) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(f.Seek(0, io.SeekStart))
				must(0, write())
			}
		})
	}
}
