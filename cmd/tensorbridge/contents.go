package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

// contents is the report on a file of tensors: one tensor, or a map's entries.
type contents struct {
	Format  string        `json:"format"`
	Tensor  *tensorReport `json:"tensor,omitempty"`
	Entries []entryReport `json:"entries,omitzero"`
}

type tensorReport struct {
	DType    string          `json:"dtype"`
	Shape    tensor.Shape    `json:"shape"`
	Values   values          `json:"values,omitzero"`
	Variants []variantReport `json:"variants,omitzero"` // in row-major order
}

type variantReport struct {
	Type     text            `json:"type"`
	Entries  []entryReport   `json:"entries,omitzero"`   // of a map
	Tensors  []*tensorReport `json:"tensors,omitzero"`   // of anything else; null for a list's unset slot
	Metadata []byte          `json:"metadata,omitempty"` // of a type that is not opened
}

type entryReport struct {
	Key   *tensorReport `json:"key"`
	Value *tensorReport `json:"value"`
}

// values puts off the formatting of elements until the form is known.
type values struct{ t *tensor.Tensor }

func (v values) MarshalJSON() ([]byte, error) {
	if v.t.NumElements() == 0 { // Its shape could ask for any number of empty lists.
		return []byte("[]"), nil
	}
	data, err := restjson.AppendTensor(nil, v.t)
	if !errors.Is(err, restjson.ErrDType) {
		return data, err
	}
	proto, err := tensor.MarshalProto(v.t)
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string][]byte{"tensor_proto": proto})
}

// preview is the tensor's short form, without its dtype and shape.
func (v values) preview() string {
	_, elements, _ := strings.Cut(v.t.String(), " ")
	return elements
}

// maxJSONItems bounds the values and lists in a report's JSON, which is built in
// memory. A TensorProto of a few bytes can repeat one value a billion times.
const maxJSONItems = 1 << 27

func (c *contents) checkJSONSize() error {
	if c.Tensor.jsonItems()+entriesJSONItems(c.Entries) > maxJSONItems {
		return fmt.Errorf("its JSON would have more than %d values and lists: leave out --json", maxJSONItems)
	}
	return nil
}

func (r *tensorReport) jsonItems() (total int64) {
	if r == nil {
		return 0
	}
	if r.Values.t != nil && r.Values.t.NumElements() > 0 {
		atDepth := int64(1)
		for _, size := range r.Shape {
			atDepth *= size
			total += atDepth
		}
	}
	for _, v := range r.Variants {
		total += entriesJSONItems(v.Entries)
		for _, inside := range v.Tensors {
			total += inside.jsonItems()
		}
	}
	return total
}

func entriesJSONItems(entries []entryReport) (total int64) {
	for _, e := range entries {
		total += e.Key.jsonItems() + e.Value.jsonItems()
	}
	return total
}

func describeTensorFile(format string, t *tensor.Tensor) (report, error) {
	r, err := describeTensor(t)
	return &contents{Format: format, Tensor: r}, err
}

func describeMapFile(format string, m *tensormap.Map) (report, error) {
	entries, err := describeEntries(m)
	return &contents{Format: format, Entries: entries}, err
}

func describeTensor(t *tensor.Tensor) (*tensorReport, error) {
	if t == nil {
		return nil, nil
	}
	r := &tensorReport{DType: t.DType().String(), Shape: append(tensor.Shape{}, t.Shape()...)}
	if t.DType() != tensor.Variant {
		r.Values = values{t}
		return r, nil
	}
	elements, err := tensor.Values[tensor.VariantData](t)
	if err != nil {
		return nil, err
	}
	decoded, err := variant.DecodeAll(t)
	if err != nil {
		return nil, err
	}
	r.Variants = make([]variantReport, len(decoded))
	for i, value := range decoded {
		if r.Variants[i], err = describeVariant(elements[i], value); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func describeVariant(data tensor.VariantData, value variant.Value) (r variantReport, err error) {
	r.Type = text(data.TypeName)
	inside := data.Tensors
	switch v := value.(type) {
	case *tensormap.Map:
		v.Sort() // TensorFlow writes a map in no fixed order
		r.Entries, err = describeEntries(v)
		return r, err
	case *variant.List:
		inside = v.Elements
	case *variant.Optional:
		if inside = v.Components; !v.Present {
			return r, nil
		}
	default:
		r.Metadata = data.Metadata
	}
	r.Tensors = make([]*tensorReport, len(inside))
	for i, t := range inside {
		if r.Tensors[i], err = describeTensor(t); err != nil {
			return r, err
		}
	}
	return r, nil
}

func describeEntries(m *tensormap.Map) ([]entryReport, error) {
	entries := make([]entryReport, 0, m.Len())
	for key, value := range m.All() {
		k, keyErr := describeTensor(key)
		v, valueErr := describeTensor(value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		entries = append(entries, entryReport{k, v})
	}
	return entries, nil
}

func (c *contents) table() table {
	t := table{{"KEY", "DTYPE", "SHAPE", "VALUES"}}
	if c.Tensor != nil {
		t.addTensor("", ".", c.Tensor)
	}
	t.addEntries("", c.Entries)
	return t
}

const indentStep = "  "

func (t *table) addTensor(indent, label string, r *tensorReport) {
	switch {
	case r == nil:
		t.add(indent+label, "", "", "unset")
	case r.Variants == nil:
		t.add(indent+label, r.DType, r.Shape.String(), r.Values.preview())
	case len(r.Shape) == 0:
		t.addVariant(indent, label, r.Variants[0])
	default:
		t.add(indent+label, r.DType, r.Shape.String(), "")
		for i, v := range r.Variants {
			t.addVariant(indent+indentStep, "#"+strconv.Itoa(i), v)
		}
	}
}

func (t *table) addVariant(indent, label string, v variantReport) {
	summary := fmt.Sprintf("%s, length %d", v.Type, len(v.Entries)+len(v.Tensors))
	if v.Type == "" {
		summary = "empty"
	}
	t.add(indent+label, "variant", "[]", summary)
	t.addEntries(indent+indentStep, v.Entries)
	for i, inside := range v.Tensors {
		t.addTensor(indent+indentStep, "#"+strconv.Itoa(i), inside)
	}
}

func (t *table) addEntries(indent string, entries []entryReport) {
	for _, e := range entries {
		label := e.Key.DType + e.Key.Shape.String()
		if key := e.Key.Values; label == "string[]" {
			label = key.preview()
		} else if key.t != nil {
			label = key.t.String()
		}
		t.addTensor(indent, label, e.Value)
	}
}
