package restjson

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/tf"
)

// Examples is a classify or regress request.
type Examples struct {
	// Signature is the request's signature_name, or empty.
	Signature string
	// List holds serialized tf.Examples. Context is one more, or nil, with the
	// features that they share: put its bytes before each of theirs.
	List    [][]byte
	Context []byte
}

// ParseExamples reads {"examples": [{"feature": value or list, ...}, ...]}, with an
// optional "context", and passes over other keys. As in TensorFlow Serving, a number
// is a float if it has a point or an exponent, and otherwise an int64, as bools are.
func ParseExamples(data []byte) (*Examples, error) {
	e := &Examples{}
	err := parseEnvelope(data, `{"examples": [...]}`, &e.Signature, func(s *scanner, key string) (err error) {
		switch {
		case key == "context" && e.Context != nil, key == "examples" && e.List != nil:
			return s.errorf("%q is given twice", key)
		case key == "context":
			e.Context, err = example(s)
			return err
		case key != "examples":
			return s.skip()
		case s.peek() != '[':
			return s.unexpected("a list of examples")
		}
		_, err = s.sequence(']', func() error {
			serialized, err := example(s)
			e.List = append(e.List, serialized)
			return err
		})
		return err
	})
	if err == nil && e.List == nil {
		err = errors.New(`the request has no "examples"`)
	}
	if err != nil {
		return nil, readError(err)
	}
	return e, nil
}

// The fields of a tf.train.Feature.
const (
	bytesList protowire.Number = iota + 1
	floatList
	int64List
)

func appendField(dst []byte, number protowire.Number, payload []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), payload)
}

// example consumes an object of features. An Example's field 1 is its Features,
// whose field 1 is a map.
func example(s *scanner) ([]byte, error) {
	if s.peek() != '{' {
		return nil, s.unexpected("an object of features")
	}
	var features []byte
	err := s.object(func(name string) error {
		var f feature
		serialized, err := f.read(s)
		if err != nil {
			return fmt.Errorf("feature %.40q: %w", name, err)
		}
		features = appendField(features, 1, appendField(appendField(nil, 1, []byte(name)), 2, serialized))
		return nil
	})
	return appendField(nil, 1, features), err
}

type feature struct {
	list   protowire.Number // 0 until the first value
	values []byte
}

func (f *feature) read(s *scanner) (serialized []byte, err error) {
	if s.peek() == '[' {
		_, err = s.sequence(']', func() error { return f.value(s) })
	} else {
		err = f.value(s)
	}
	switch f.list {
	case 0:
		return nil, err
	case bytesList:
		return appendField(nil, f.list, f.values), err
	}
	return appendField(nil, f.list, appendField(nil, 1, f.values)), err // numbers are packed
}

func (f *feature) value(s *scanner) (err error) {
	first, start := s.peek(), *s
	list := bytesList
	if first == '"' || first == '{' {
		var text string
		text, err = stringElement(s)
		f.values = appendField(f.values, 1, []byte(text))
	} else if list, err = f.number(s.word()); err != nil {
		return start.unexpected("a string, a bool, or a number that fits a float32 or an int64")
	}
	if err == nil && f.list != 0 && f.list != list {
		return start.errorf("this value's type is not that of those before it; a float needs a point, as in 1.0")
	}
	f.list = list
	return err
}

func (f *feature) number(word string) (protowire.Number, error) {
	list, e := int64List, encoding{signedKind, 64}
	switch {
	case word == "true" || word == "false":
		e = encoding{boolKind, 8}
	case strings.ContainsAny(word, ".eEIN"): // the last two are in Infinity and NaN
		list, e = floatList, encoding{floatKind, 32}
	}
	bits, err := e.parse(word)
	if list == floatList {
		f.values = binary.LittleEndian.AppendUint32(f.values, uint32(bits))
	} else {
		f.values = protowire.AppendVarint(f.values, bits)
	}
	return list, err
}

// AppendResults appends the answer to a regress request, given a vector named
// "outputs", or to a classify request, given "classes" and "scores" of one shape,
// [examples, classes].
func AppendResults(dst []byte, outputs tf.Tensors) ([]byte, error) {
	dst = append(dst, `{"results":`...)
	if values := outputs["outputs"]; values != nil {
		w, err := newWriter(values)
		if err != nil {
			return nil, fmt.Errorf("write JSON: %w", err)
		}
		return append(w.appendValue(dst, 0), '}'), nil
	}
	classes, classesErr := newWriter(outputs["classes"])
	scores, scoresErr := newWriter(outputs["scores"])
	if classesErr != nil || scoresErr != nil || len(scores.shape) != 2 || !slices.Equal(classes.shape, scores.shape) {
		return nil, errors.New(`write JSON: want "outputs", or "classes" and "scores" of one shape, of rank 2`)
	}
	classes.pairedWith = scores
	return append(classes.appendValue(dst, 0), '}'), nil
}
