package tfexample

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// The field numbers of TensorFlow's example.proto and feature.proto.
const (
	exampleFeatures = 1
	featuresEntry   = 1
	entryName       = 1
	entryFeature    = 2
	bytesList       = 1
	floatList       = 2
	int64List       = 3
	listValue       = 1
)

// maxBytes is the largest message that protobuf parses.
const maxBytes = math.MaxInt32

var errTooLarge = errors.New("an example must be smaller than 2 GiB")

// encoder keeps its scratch space from one example to the next.
type encoder struct {
	names    []string
	features []feature
	values   values
}

// feature is a named list, measured and ready to be written.
type feature struct {
	name string
	list
	valueBytes int // the packed numbers, or the strings with their tags and lengths
}

func (e *encoder) example(features Features) ([]byte, error) {
	e.sortNames(features)
	e.features = slices.Grow(e.features[:0], len(features))
	e.values.reset(len(features))
	size := 0
	for _, name := range e.names {
		e.features = append(e.features, feature{name: name})
		f := &e.features[len(e.features)-1]
		if err := e.values.toList(&f.list, features[name]); err != nil {
			return nil, fmt.Errorf("feature %q: %w", name, err)
		}
		if err := f.measure(); err != nil {
			return nil, fmt.Errorf("feature %q: %w", name, err)
		}
		if size += fieldSize(f.entrySize()); fieldSize(size) > maxBytes {
			return nil, errTooLarge
		}
	}
	b := appendHead(storage.AllocDirty(fieldSize(size))[:0], exampleFeatures, size)
	for i := range e.features {
		b = e.features[i].append(b)
	}
	return b, nil
}

// sortNames sets e.names. The examples of a batch mostly have the same ones.
func (e *encoder) sortNames(features Features) {
	missing := func(name string) bool {
		_, ok := features[name]
		return !ok
	}
	if len(e.names) == len(features) && !slices.ContainsFunc(e.names, missing) {
		return
	}
	e.names = slices.Grow(e.names[:0], len(features))
	for name := range features {
		e.names = append(e.names, name)
	}
	slices.Sort(e.names)
}

// fieldSize returns the size of a field that holds n bytes. Every tag is one byte.
func fieldSize(n int) int { return 1 + protowire.SizeBytes(n) }

func appendHead(b []byte, field protowire.Number, n int) []byte {
	return appendVarint(append(b, byte(protowire.EncodeTag(field, protowire.BytesType))), uint64(n))
}

func appendVarint(b []byte, v uint64) []byte {
	if v < 0x80 {
		return append(b, byte(v))
	}
	return protowire.AppendVarint(b, v)
}

func (f *feature) measure() error {
	if !utf8.ValidString(f.name) {
		return errors.New("the name is not UTF-8")
	}
	size := 4 * int64(len(f.floats))
	for _, v := range f.integers {
		size += int64(protowire.SizeVarint(uint64(v)))
	}
	for _, s := range f.strings {
		size += int64(fieldSize(len(s)))
	}
	if size > maxBytes {
		return errTooLarge
	}
	f.valueBytes = int(size)
	return nil
}

func (f *feature) packed() bool { return f.kind != bytesList && f.valueBytes > 0 }

func (f *feature) listSize() int {
	if f.packed() {
		return fieldSize(f.valueBytes)
	}
	return f.valueBytes
}

func (f *feature) entrySize() int { return fieldSize(len(f.name)) + fieldSize(fieldSize(f.listSize())) }

func (f *feature) append(b []byte) []byte {
	listSize := f.listSize()
	b = appendHead(b, featuresEntry, f.entrySize())
	b = append(appendHead(b, entryName, len(f.name)), f.name...)
	b = appendHead(appendHead(b, entryFeature, fieldSize(listSize)), f.kind, listSize)
	if f.packed() {
		b = appendHead(b, listValue, f.valueBytes)
	}
	for _, v := range f.integers {
		b = appendVarint(b, uint64(v))
	}
	for _, s := range f.strings {
		b = append(appendHead(b, listValue, len(s)), s...)
	}
	return append(b, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(f.floats))), 4*len(f.floats))...)
}
