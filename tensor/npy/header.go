package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	magic = "\x93NUMPY"
	// maxHeader is far above any header of a supported dtype.
	maxHeader = 1 << 16
	// maxRank is the most dimensions that NumPy loads.
	maxRank = 64
	// countDigits is the room that NumPy leaves for the first dimension to grow.
	countDigits = 21
	// dataAlignment is the boundary at which the elements start.
	dataAlignment = 64
)

var dtypeCodes = map[tensor.DType]string{
	tensor.Bool: "|b1", tensor.Int8: "|i1", tensor.Uint8: "|u1",
	tensor.Int16: "<i2", tensor.Int32: "<i4", tensor.Int64: "<i8",
	tensor.Uint16: "<u2", tensor.Uint32: "<u4", tensor.Uint64: "<u8",
	tensor.Float16: "<f2", tensor.Float32: "<f4", tensor.Float64: "<f8",
	tensor.Complex64: "<c8", tensor.Complex128: "<c16",
}

// header describes the array in a file.
type header struct {
	dtype     tensor.DType
	shape     tensor.Shape
	width     int  // the bytes in one stored element
	unicode   bool // strings are stored as UTF-32
	bigEndian bool
	fortran   bool
}

// newHeader describes an array to be written, if NumPy could load it.
func newHeader(dt tensor.DType, shape tensor.Shape) (header, error) {
	if _, ok := dtypeCodes[dt]; !ok && dt != tensor.String {
		return header{}, fmt.Errorf("NumPy's format has no %s; cast numbers to a dtype that it has", dt)
	}
	if len(shape) > maxRank {
		return header{}, fmt.Errorf("NumPy loads at most %d dimensions, not %d", maxRank, len(shape))
	}
	_, err := shape.NumElements()
	return header{dtype: dt, shape: shape, width: max(dt.Size(), 1)}, err
}

// encode returns what numpy.save writes, padded to at least minSize bytes.
func (h header) encode(minSize int) []byte {
	code := dtypeCodes[h.dtype]
	if h.dtype == tensor.String {
		code = "|S" + strconv.Itoa(h.width)
	}
	dims := make([]string, len(h.shape))
	for i, dim := range h.shape {
		dims[i] = strconv.FormatInt(dim, 10)
	}
	tuple, growth := strings.Join(dims, ", "), 0
	if len(dims) == 1 {
		tuple += ","
	}
	if len(dims) > 0 {
		growth = countDigits - len(dims[0])
	}
	const preamble = magic + "\x01\x00"
	b := []byte(preamble + "\x00\x00{'descr': '" + code + "', 'fortran_order': False, 'shape': (" + tuple + "), }")
	size := max(minSize, ((len(b)+growth+1)/dataAlignment+1)*dataAlignment)
	b = append(append(b, bytes.Repeat([]byte{' '}, size-len(b)-1)...), '\n')
	binary.LittleEndian.PutUint16(b[len(preamble):], uint16(size-len(preamble)-2))
	return b
}

func readHeader(r io.Reader) (header, error) {
	var start [len(magic) + 2]byte
	n, err := io.ReadFull(r, start[:])
	switch seen := string(start[:n]); {
	case errors.Is(err, io.EOF):
		return header{}, fmt.Errorf("the input is empty: %w", err)
	case strings.HasPrefix(seen, "PK"):
		return header{}, errors.New("this is a zip archive, such as .npz, and not a .npy file")
	case !strings.HasPrefix(magic, seen[:min(n, len(magic))]):
		return header{}, fmt.Errorf("not a .npy file: it starts with %q", seen)
	case err != nil:
		return header{}, fmt.Errorf("header: %w", err)
	}
	var length [4]byte
	lengthBytes := len(length)
	switch major, minor := start[len(magic)], start[len(magic)+1]; {
	case major < 1 || major > 3 || minor != 0:
		return header{}, fmt.Errorf("unknown format version %d.%d", major, minor)
	case major == 1:
		lengthBytes = 2
	}
	if err := readExpected(r, length[:lengthBytes]); err != nil {
		return header{}, fmt.Errorf("header: %w", err)
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeader {
		return header{}, fmt.Errorf("the header has %d bytes; the limit is %d", size, maxHeader)
	}
	text := make([]byte, size)
	if err := readExpected(r, text); err != nil {
		return header{}, fmt.Errorf("header: %w", err)
	}
	return parseHeader(string(text))
}

// readExpected fills b at a point where the input may not end.
func readExpected(r io.Reader, b []byte) error {
	_, err := io.ReadFull(r, b)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// The header is a Python dict of three keys, which other writers order and space
// as they like.
var (
	descrEntry   = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:\[|['"]([^'"]*)['"])`)
	fortranEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

func parseHeader(text string) (header, error) {
	descr, fortran, shape := descrEntry.FindStringSubmatch(text), fortranEntry.FindStringSubmatch(text), shapeEntry.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return header{}, fmt.Errorf("the header needs descr, fortran_order and shape, but is %.100q", strings.TrimSpace(text))
	}
	if strings.HasSuffix(descr[0], "[") {
		return header{}, errors.New("the array holds records; save each field as its own array")
	}
	h := header{fortran: fortran[1] == "True"}
	if err := h.parseDType(descr[1]); err != nil {
		return header{}, err
	}
	if tuple := strings.TrimSpace(shape[1]); tuple != "" {
		for field := range strings.SplitSeq(strings.TrimSuffix(tuple, ","), ",") {
			// Python 2 wrote long integers as 3L.
			dim, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(field), "L"), 10, 64)
			if err != nil {
				return header{}, fmt.Errorf("the shape %.100q is not a list of sizes", tuple)
			}
			h.shape = append(h.shape, dim)
		}
	}
	return h, nil
}

func (h *header) parseDType(descr string) error {
	h.bigEndian = strings.HasPrefix(descr, ">")
	code := strings.TrimLeft(descr, "<>|=")
	for dt, known := range dtypeCodes {
		if known[1:] == code {
			h.dtype, h.width = dt, dt.Size()
			return nil
		}
	}
	switch {
	case strings.HasPrefix(code, "O"):
		return errors.New("the array holds pickled Python objects, which are never loaded; save text with astype(str) or astype(bytes)")
	case strings.HasPrefix(code, "V"):
		return fmt.Errorf("dtype %.20q is raw bytes, which is how NumPy saves bfloat16 and float8; save with astype('float32')", descr)
	case strings.HasPrefix(code, "S"), strings.HasPrefix(code, "U"):
		if length, err := strconv.ParseUint(code[1:], 10, 29); err == nil && length > 0 {
			h.dtype, h.width, h.unicode = tensor.String, int(length), code[0] == 'U'
			if h.unicode {
				h.width *= 4
			}
			return nil
		}
	}
	return fmt.Errorf("no tensor can hold dtype %.20q", descr)
}
