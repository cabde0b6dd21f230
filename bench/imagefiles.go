package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

const decodeFloor = "decoding alone"

// An encoder writes a picture of some size as a file.
type encoder struct {
	name   string
	encode func(file *bytes.Buffer, img *image.RGBA)
}

var (
	smoothJPEG = encoder{"JPEG", func(file *bytes.Buffer, img *image.RGBA) { check(jpeg.Encode(file, img, nil)) }}
	// Grain makes a file as large, and as slow to decode, as a photo's.
	grainyJPEG = encoder{"grainy JPEG", func(file *bytes.Buffer, img *image.RGBA) {
		random := rand.New(rand.NewPCG(1, 2))
		for i := range img.Pix {
			img.Pix[i] += uint8(random.IntN(25))
		}
		check(jpeg.Encode(file, img, &jpeg.Options{Quality: 90}))
	}}
	smoothPNG = encoder{"PNG", func(file *bytes.Buffer, img *image.RGBA) { check(png.Encode(file, img)) }}
)

// An imageJob is a batch of copies of one file.
type imageJob struct {
	n, width, height int
	as               encoder
	reused           bool // the batch, which has one row
}

func imageFileRows() (rows []row) {
	for _, job := range []imageJob{
		{1, 64, 48, grainyJPEG, false},
		{1, 640, 480, smoothJPEG, false},
		{1, 640, 480, smoothJPEG, true},
		{1, 640, 480, grainyJPEG, false},
		{1, 640, 480, grainyJPEG, true},
		{1, big(4000), big(3000), grainyJPEG, false},
		{1, 640, 480, smoothPNG, false},
		{max(big(32), 2), 640, 480, smoothJPEG, false},
		{max(big(32), 2), 640, 480, grainyJPEG, false},
	} {
		switch name := fmt.Sprintf("%d×%d %s", job.width, job.height, job.as.name); {
		case job.n > 1:
			rows = append(rows, newRow(fmt.Sprintf("%d %ss", job.n, name), job.contenders, times(1.7, python)))
		case job.reused:
			rows = append(rows, newRow("a "+name+", into a reused batch", job.contenders, overPython))
		default:
			rows = append(rows, newRow("a "+name, job.contenders, overPython))
		}
	}
	return rows
}

func (job imageJob) contenders(s *fixture) []contender {
	var file bytes.Buffer
	job.as.encode(&file, picture(job.width, job.height))
	files := slices.Repeat([][]byte{file.Bytes()}, job.n)
	decoder := opened(s, must(imagefiles.NewDecoder(images.Options{Height: 224, Width: 224})))
	decode := func(a *answer) { keep(a, must(decoder.ToBatch(context.Background(), files...))) }
	if job.reused {
		batch := floatTensor(1, 224, 224, 3)
		decode = func(a *answer) {
			check(decoder.SetRow(context.Background(), batch, 0, files[0]))
			keep(a, batch)
		}
	}
	// decode_jpeg reads a PNG too.
	peer := script{
		setup: "data = tf.io.read_file(path)",
		job:   "tf.raw_ops.ResizeBilinear(images=tf.io.decode_jpeg(data, 3)[None], size=[224, 224], half_pixel_centers=True)",
	}
	path := s.file("image", file.Bytes())
	if job.n > 1 {
		peer.job = fmt.Sprintf("tf.concat([%s for _ in range(%d)], 0)", peer.job, job.n)
		return []contender{inGo(ours, decode), peer.on(s, path)}
	}
	return []contender{inGo(ours, decode), peer.on(s, path), decodingAlone(s, file.Bytes())}
}

func decodingAlone(s *fixture, file []byte) contender {
	b := tf.NewBuilder()
	pixels := ops.DecodeImage(b, b.Placeholder("file", tensor.String, tensor.Shape{}), ops.DecodeImageChannels(3))
	session := opened(s, must(tf.NewSession(must(b.Build()))))
	decode := must(session.Prepare([]string{"file"}, []string{pixels.Name()}, nil))
	in := tf.Tensors{"file": tensor.Scalar(string(file))}
	return baseline(decodeFloor, func() { check(decode.CallView(context.Background(), in, func(tf.Tensors) error { return nil })) })
}
