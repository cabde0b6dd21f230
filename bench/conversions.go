package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"runtime"
	"sync"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tensor/tfexample"
)

var overPython = times(1, python)

func conversionRows() (rows []row) {
	for _, shape := range []tensor.Shape{{2, 3, 4, 5}, {1, big[int64](224), 224, 3}, {10, big[int64](224), 224, 3}} {
		rows = append(rows, ofRow(shape), nestedRow(shape))
	}
	for _, n := range []int{1000, big(1 << 20), big(10 << 20)} {
		rows = append(rows, npyReadRow(n), npyReadIntoRow(n), npyWriteRow(n))
	}
	rows = append(rows, castRow(1000), castRow(big(1<<20)))
	for _, size := range []image.Point{{64, 48}, {640, 480}, {big(4000), big(3000)}} {
		rows = append(rows, resizeRow(size.X, size.Y, "a batch", resized), resizeRow(size.X, size.Y, "a reused batch", resizedInPlace()))
	}
	return append(rows, exampleRow(10), exampleRow(150))
}

func floatTensor(shape ...int64) *tensor.Tensor {
	return must(tensor.FromSlice(floats(elements(shape)), shape))
}

// valueOf reads a tfgo tensor, which Value alone would let be freed meanwhile.
func valueOf(a *answer, t *old.Tensor) {
	keep(a, t.Value())
	runtime.KeepAlive(t)
}

func ofRow(shape tensor.Shape) row {
	return newRow("Of, nested slices "+shapeText(shape), func(*fixture) []contender {
		nested := must(floatTensor(shape...).Nested())
		return []contender{
			inGo(ours, func(a *answer) { keep(a, must(tensor.Of(nested))) }),
			inGo(tfgo, func(a *answer) { keep(a, must(old.NewTensor(nested))) }),
			copying(4 * elements(shape)),
		}
	}, bridgeBound)
}

func nestedRow(shape tensor.Shape) row {
	return newRow("back to nested slices "+shapeText(shape), func(*fixture) []contender {
		in := newInput("", floats(elements(shape)), shape...)
		t, theirs := in.ours(), in.tfgo()
		return []contender{
			inGo(ours, func(a *answer) { keep(a, must(t.Nested())) }),
			inGo(tfgo, func(a *answer) { valueOf(a, theirs) }),
			copying(t.NumBytes()),
		}
	}, bridgeBound)
}

func readNpy(path string) *tensor.Tensor {
	file := must(os.Open(path))
	defer file.Close()
	return must(npy.Read(file))
}

func writeNpy(path string, t *tensor.Tensor) string {
	file := must(os.Create(path))
	check(npy.Write(file, t))
	check(file.Close())
	return path
}

// arrayRow sets a job on n floats, which are also in a .npy file, beside a script.
func arrayRow(name string, n int, peer script, job func(t *tensor.Tensor, path string, a *answer)) row {
	return newRow(fmt.Sprintf("%s, %s floats", name, count(n)), func(s *fixture) []contender {
		t := floatTensor(int64(n))
		path := writeNpy(s.scratch("x.npy"), t)
		return []contender{inGo(ours, func(a *answer) { job(t, path, a) }), peer.on(s, path)}
	}, overPython)
}

func npyReadRow(n int) row {
	r := arrayRow("read a .npy file", n, script{job: "np.load(path)"}, func(_ *tensor.Tensor, path string, a *answer) {
		keep(a, readNpy(path))
	})
	others := r.contenders
	r.contenders = func(s *fixture) []contender { return append(others(s), cloning(4*n)) }
	return r
}

// NumPy needs no such call: malloc gives it the memory of its last array again.
func npyReadIntoRow(n int) row {
	return arrayRow("read a .npy file into a reused tensor", n, script{job: "np.load(path)"}, func(t *tensor.Tensor, path string, a *answer) {
		if a != nil {
			check(t.Clear())
		}
		file := must(os.Open(path))
		defer file.Close()
		check(npy.ReadInto(file, t))
		keep(a, t)
	})
}

// Both sides remove the last file first: ext4 flushes one that is overwritten.
func npyWriteRow(n int) row {
	peer := script{setup: "import os; x = np.load(path)", job: "os.remove(path) or np.save(path, x)", answer: "np.save(path, x) or np.load(path)"}
	return arrayRow("write a .npy file", n, peer, func(t *tensor.Tensor, path string, a *answer) {
		check(os.Remove(path))
		if writeNpy(path, t); a != nil {
			keep(a, readNpy(path))
		}
	})
}

func castRow(n int) row {
	peer := script{setup: "x = np.load(path)", job: "x.astype(np.float16)"}
	return arrayRow("cast to float16", n, peer, func(t *tensor.Tensor, _ string, a *answer) {
		keep(a, must(tensor.Cast(t, tensor.Float16)))
	})
}

// picture draws smooth waves, on which JPEG decoders nearly agree.
func picture(width, height int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	wave := func(i int) uint8 { return uint8(128 + 100*math.Sin(float64(i)/60)) }
	for y := range height {
		for x := range width {
			img.SetRGBA(x, y, color.RGBA{wave(x), wave(y), wave(x + y), 255})
		}
	}
	return img
}

func resized(img image.Image) *tensor.Tensor {
	return must(images.ToBatch([]image.Image{img}, images.Options{Height: 224, Width: 224}))
}

// resizedInPlace reuses its memory, as TensorFlow's allocator does for Python.
func resizedInPlace() func(image.Image) *tensor.Tensor {
	batch := sync.OnceValue(func() *tensor.Tensor { return floatTensor(1, 224, 224, 3) })
	return func(img image.Image) *tensor.Tensor {
		check(images.SetRow(batch(), 0, img, images.Options{}))
		return batch()
	}
}

func resizeRow(width, height int, into string, resize func(image.Image) *tensor.Tensor) row {
	return newRow(fmt.Sprintf("a %d×%d image to %s of 224×224", width, height, into), func(s *fixture) []contender {
		img := picture(width, height)
		var encoded bytes.Buffer
		check((&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&encoded, img))
		peer := script{
			setup: "x = tf.io.decode_png(tf.io.read_file(path), 3)[None]",
			job:   "tf.raw_ops.ResizeBilinear(images=x, size=[224, 224], half_pixel_centers=True)",
		}
		return []contender{inGo(ours, func(a *answer) { keep(a, resize(img)) }), peer.on(s, s.file("x.png", encoded.Bytes()))}
	}, overPython)
}

// exampleRow compares only the sizes of the results, whose features have no fixed order.
func exampleRow(n int) row {
	return newRow(fmt.Sprintf("a tf.Example of %d features", n), func(s *fixture) []contender {
		features := tfexample.Features{}
		for i := range n {
			features[fmt.Sprint("f", i)] = floats(4)
		}
		peer := script{setup: fmt.Sprintf(`
features = {f"f{i}": [0.5] * 4 for i in range(%d)}
def size():
    example = tf.train.Example()
    entries = example.features.feature
    for name, values in features.items():
        entries[name].float_list.value.extend(values)
    return len(example.SerializeToString())`, n), job: "size()"}
		return []contender{inGo(ours, func(a *answer) { keep(a, len(must(tfexample.Marshal(features)))) }), peer.on(s, "")}
	}, overPython)
}
