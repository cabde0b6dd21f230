package imagefiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/rawimage"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

// defaultMaxPixels is above any camera's. A header of a few bytes can ask for far more.
const defaultMaxPixels = 1 << 28

// Decoder makes batches from image files. It is safe for concurrent use.
type Decoder struct {
	options images.Options
	session *tf.Session
	calls   map[decoding]*tf.Signature
}

// decoding picks one of the session's ops.
type decoding struct {
	jpeg     bool
	channels int // 0 for the file's own
}

// NewDecoder checks the options and starts a TensorFlow session, which takes opts.
// A process's first session sizes its intra-op pool, so pass [tf.WithIntraOpThreads]
// here too if a model that is loaded later has it.
func NewDecoder(o images.Options, opts ...tf.Option) (*Decoder, error) {
	d, err := newDecoder(o, opts)
	if err != nil {
		return nil, fmt.Errorf("imagefiles: new decoder: %w", err)
	}
	return d, nil
}

func newDecoder(o images.Options, opts []tf.Option) (*Decoder, error) {
	if _, err := o.BatchShape(image.Pt(1, 1)); err != nil {
		return nil, err
	}
	if o.MaxPixels < 0 {
		return nil, fmt.Errorf("MaxPixels is %d", o.MaxPixels)
	}
	o.Channels, o.DType = cmp.Or(o.Channels, 3), cmp.Or(o.DType, tensor.Float32)
	o.MaxPixels = cmp.Or(o.MaxPixels, defaultMaxPixels)
	o.Mean, o.Std = slices.Clone(o.Mean), slices.Clone(o.Std)

	graph, outputs, err := decodingGraph(o.AccurateJPEG)
	if err != nil {
		return nil, err
	}
	d := &Decoder{options: o, calls: map[decoding]*tf.Signature{}}
	if d.session, err = tf.NewSession(graph, opts...); err != nil {
		return nil, err
	}
	for key, output := range outputs {
		if d.calls[key], err = d.session.Prepare([]string{"file"}, []string{output}, nil); err != nil {
			return nil, errors.Join(err, d.session.Close())
		}
	}
	return d, nil
}

func decodingGraph(accurateJPEG bool) (*tf.Graph, map[decoding]string, error) {
	b, outputs := tf.NewBuilder(), map[decoding]string{}
	file := b.Placeholder("file", tensor.String, tensor.Shape{})
	for _, channels := range []int{0, 1, 3, 4} {
		outputs[decoding{false, channels}] = ops.DecodeImage(b, file, ops.DecodeImageChannels(int64(channels)), ops.DecodeImageExpandAnimations(false)).Name()
	}
	dct := "INTEGER_FAST"
	if accurateJPEG {
		dct = "INTEGER_ACCURATE"
	}
	for _, channels := range []int{1, 3} {
		outputs[decoding{true, channels}] = ops.DecodeJpeg(b, file, ops.DecodeJpegChannels(int64(channels)), ops.DecodeJpegDctMethod(dct)).Name()
	}
	graph, err := b.Build()
	return graph, outputs, err
}

// Close frees the session. It can be repeated, and batches stay valid.
func (d *Decoder) Close() error {
	if !d.made() {
		return nil
	}
	return d.session.Close()
}

var errNoDecoder = errors.New("the decoder is nil, or did not come from NewDecoder")

func (d *Decoder) made() bool { return d != nil && d.session != nil }

// ToBatch decodes files, on all cores, into a new tensor with a row for each.
// Unless the options give a size, they must all have the same one. A bad file is
// a [*FileError]. The context is checked before each file.
func (d *Decoder) ToBatch(ctx context.Context, files ...[]byte) (*tensor.Tensor, error) {
	batch, err := d.toBatch(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("imagefiles: to batch: %w", err)
	}
	return batch, nil
}

func (d *Decoder) toBatch(ctx context.Context, contents [][]byte) (*tensor.Tensor, error) {
	if !d.made() {
		return nil, errNoDecoder
	}
	files, sizes := make([]*file, len(contents)), make([]image.Point, len(contents))
	for i, data := range contents {
		var err error
		if files[i], err = readHeader(data, &d.options); err != nil {
			return nil, &FileError{i, err}
		}
		if sizes[i], err = d.uprightSize(ctx, files[i], i); err != nil {
			return nil, err
		}
	}
	shape, err := d.options.BatchShape(sizes...)
	if err != nil {
		return nil, err
	}
	// ShorterSide alone makes a narrow image very long.
	if pixels := shape[1] * shape[2] * shape[3] / int64(d.options.Channels); d.options.Height == 0 && pixels > int64(d.options.MaxPixels) {
		return nil, &FileError{0, fmt.Errorf("resized, it is %w of %d", ErrTooLarge, d.options.MaxPixels)}
	}
	n, _ := shape.NumElements() // BatchShape has checked it
	batch, err := tensor.FromBuffer(d.options.DType, shape, storage.AllocDirty(n*d.options.DType.Size()), nil)
	if err != nil {
		return nil, err
	}
	return batch, onAllCores(len(files), func(i int) error {
		return d.decode(ctx, files[i], i, func(img image.Image) error { return images.SetRow(batch, i, img, d.options) })
	})
}

func (d *Decoder) uprightSize(ctx context.Context, f *file, index int) (size image.Point, err error) {
	if f.format != jpegXL || d.options.Height != 0 {
		return f.orientation.UprightSize(f.size), nil
	}
	// Its decoder turns it, so only that can tell.
	err = d.decode(ctx, f, index, func(img image.Image) error { size = img.Bounds().Size(); return nil })
	return size, err
}

// SetRow decodes a file into one row of batch, as [images.SetRow] writes an image.
// The batch has the options' channels and dtype. Different rows can be set
// concurrently. A bad file is a [*FileError], and leaves the row as it was.
func (d *Decoder) SetRow(ctx context.Context, batch *tensor.Tensor, row int, file []byte) error {
	if !d.made() {
		return fmt.Errorf("imagefiles: set row: %w", errNoDecoder)
	}
	f, err := readHeader(file, &d.options)
	if err != nil {
		return fmt.Errorf("imagefiles: set row: %w", &FileError{row, err})
	}
	if err := d.decode(ctx, f, row, func(img image.Image) error { return images.SetRow(batch, row, img, d.options) }); err != nil {
		return fmt.Errorf("imagefiles: set row: %w", err)
	}
	return nil
}

// decode shows use the upright image, in TensorFlow's memory.
func (d *Decoder) decode(ctx context.Context, f *file, index int, use func(image.Image) error) error {
	data := tensor.Scalar(unsafe.String(&f.data[0], len(f.data))) // the call only borrows it
	call := d.calls[f.decoding]
	err := call.CallView(ctx, tf.Tensors{"file": data}, func(out tf.Tensors) error {
		pixels := out[call.Outputs()[0].Name]
		shape := pixels.Shape()
		return tensor.ViewBytes(pixels, func(pix []byte) error {
			img := rawimage.New(pix, image.Pt(int(shape[1]), int(shape[0])), int(shape[2]))
			return use(f.colored(img).Upright(f.orientation))
		})
	})
	if status, ok := errors.AsType[*tf.StatusError](err); ok && status.Code == tf.InvalidArgument {
		reason, _, _ := strings.Cut(status.Message, "\n") // the rest names our node
		return &FileError{index, fmt.Errorf("%s: TensorFlow cannot decode it: %s", f.format, reason)}
	}
	return err
}

// onAllCores calls do for 0 to n-1 until one fails, and returns the error of the first.
func onAllCores(n int, do func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if errs[i] = do(int(i)); errs[i] != nil {
				next.Add(int64(n))
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return cmp.Or(errs...)
}
