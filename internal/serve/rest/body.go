package rest

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

// gzipState is about what a decompressor allocates.
const gzipState = 64 << 10

// readBody takes memory as the bytes arrive, so a length that is only claimed costs nothing.
func (x *exchange) readBody(r *http.Request) error {
	limit, body := x.Budget.RequestBytes, io.Reader(r.Body)
	if r.ContentLength > limit {
		return x.tooLarge()
	}
	if err := x.Take(limits.Overhead); err != nil {
		return err
	}
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		if r.ContentLength >= 0 {
			limit = r.ContentLength
		}
	case "gzip":
		if err := x.Take(gzipState); err != nil {
			return err
		}
		var err error
		if body, err = gzip.NewReader(io.LimitReader(body, limit)); err != nil {
			return x.readFailure(err)
		}
	default:
		return statuses.Invalidf("the Content-Encoding %.40q is not supported; gzip is", encoding)
	}
	return x.readAll(body, limit)
}

func (x *exchange) readAll(body io.Reader, limit int64) error {
	for {
		if size := int64(len(x.in.bytes)); size == int64(cap(x.in.bytes)) {
			room := min(2*size, limit+1) // the last byte shows the end, or that there is more
			if err := x.Take(room - size); err != nil {
				return err
			}
			x.in = x.in.grown(int(room))
		}
		data := x.in.bytes
		n, err := body.Read(data[len(data):cap(data)])
		x.in.bytes = data[:len(data)+n]
		switch {
		case int64(len(x.in.bytes)) > limit:
			return x.tooLarge()
		case err == io.EOF:
			return nil
		case err != nil:
			return x.readFailure(err)
		}
	}
}

func (x *exchange) tooLarge() error {
	x.status = http.StatusRequestEntityTooLarge
	return statuses.Invalidf("the request is larger than the limit of %d bytes", x.Budget.RequestBytes)
}

func (x *exchange) readFailure(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		x.status = http.StatusRequestTimeout
		return errs.Statusf(tf.DeadlineExceeded, "the request did not arrive within %v", x.Budget.Transfer)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge { // by the program's own middleware
		x.status = http.StatusRequestEntityTooLarge
	}
	return statuses.Invalidf("cannot read the request: %v", err)
}
