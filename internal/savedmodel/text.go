package savedmodel

import (
	"bytes"
	_ "embed"
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// The text form goes by the names of all fields and enum values, which tfpb lacks,
// and the C API cannot convert it. scripts/make_text_schema.py writes the schema.
//
//go:embed schema.binpb
var schema []byte

// textTypes is a registry of our own, so TensorFlow's names stay out of Go's global one.
var textTypes = sync.OnceValues(func() (*dynamicpb.Types, error) {
	set := new(descriptorpb.FileDescriptorSet)
	if err := proto.Unmarshal(schema, set); err != nil {
		return nil, err
	}
	files, err := protodesc.NewFiles(set)
	return dynamicpb.NewTypes(files), err
})

// maxTextDepth is the deepest that TensorFlow parses a binary message.
const maxTextDepth = 100

// fromText converts one of TensorFlow's messages from text to binary form.
func fromText(name protoreflect.Name, text []byte) ([]byte, error) {
	types, err := textTypes()
	if err != nil {
		return nil, err
	}
	messageType, err := types.FindMessageByName(protoreflect.FullName("tensorflow").Append(name))
	if err != nil {
		return nil, err
	}
	message := messageType.New().Interface()
	options := prototext.UnmarshalOptions{Resolver: types, RecursionLimit: maxTextDepth}
	if err := options.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), message); err != nil {
		return nil, fmt.Errorf("not a %s in text form: %w", name, err)
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(message)
}
