package tensor

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

const (
	printInFull   = 100 // a tensor of more elements shows only the edges of each axis
	printEdge     = 3   // entries at each end of an elided axis
	printMaxCount = 250 // elements at most, however many axes there are
	printMaxBytes = 64  // of one string
)

// String formats the tensor on one line, as in "float32[2,2] [[1 2] [3 4]]".
// Large tensors and long strings are elided with "...", and strings are quoted,
// so the result is short and safe to send to a terminal or a log.
func (t *Tensor) String() string {
	err := t.array().Acquire()
	if errors.Is(err, storage.ErrNil) {
		return "<nil>"
	}
	head := t.DType().String() + t.dims().String() + " "
	switch {
	case errors.Is(err, ErrOpaque):
		return head + "<held by TensorFlow>"
	case err != nil:
		return head + "<closed>"
	}
	defer t.array().Release()
	if t.NumElements() == 0 {
		return head + "[]"
	}
	p := printer{tensor: t, text: []byte(head)}
	p.block(t.dims(), 0, t.NumElements())
	return string(p.text)
}

type printer struct {
	tensor  *Tensor
	text    []byte
	printed int
}

// block prints the n elements from start, which have the given shape.
func (p *printer) block(shape Shape, start, n int) {
	if len(shape) == 0 {
		p.element(start)
		p.printed++
		return
	}
	rows := int(shape[0])
	elide := p.tensor.NumElements() > printInFull && rows > 2*printEdge
	p.text = append(p.text, '[')
	for i := 0; i < rows; i++ {
		if i > 0 {
			p.text = append(p.text, ' ')
		}
		if p.printed >= printMaxCount {
			p.text = append(p.text, "..."...)
			break
		}
		if elide && i == printEdge {
			p.text = append(p.text, "... "...)
			i = rows - printEdge
		}
		p.block(shape[1:], start+i*(n/rows), n/rows)
	}
	p.text = append(p.text, ']')
}

func (p *printer) element(i int) {
	at := p.tensor.elementAt(i)
	switch dt := p.tensor.DType(); dt {
	case String:
		p.quote(*(*string)(at))
	case Variant:
		v := (*VariantData)(at)
		p.text = append(p.text, '<')
		p.quote(v.TypeName)
		p.text = fmt.Appendf(p.text, " metadata=%dB tensors=%d>", len(v.Metadata), len(v.Tensors))
	case Int4, Uint4, Int2, Uint2:
		p.text = strconv.AppendInt(p.text, int64(narrowValue(dt, *(*byte)(at))), 10)
	default:
		aligned := reflect.New(dt.info().goType)
		copy(unsafe.Slice((*byte)(aligned.UnsafePointer()), dt.Size()), unsafe.Slice((*byte)(at), dt.Size()))
		p.text = fmt.Append(p.text, aligned.Elem().Interface())
	}
}

func (p *printer) quote(s string) {
	p.text = strconv.AppendQuote(p.text, s[:min(len(s), printMaxBytes)])
	if len(s) > printMaxBytes {
		p.text = fmt.Appendf(p.text, "...(%dB)", len(s))
	}
}

// narrowValue reads an integer of two or four bits.
func narrowValue(dt DType, b byte) int8 {
	switch dt {
	case Int4:
		return int8(b<<4) >> 4
	case Int2:
		return int8(b<<6) >> 6
	default:
		return int8(b & dt.valueMask())
	}
}
