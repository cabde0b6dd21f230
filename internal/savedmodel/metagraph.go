package savedmodel

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/wire"
)

// metaSuffix ends the name of the MetaGraph that TensorFlow 1's Saver writes beside a checkpoint.
const metaSuffix = ".meta"

// readMetaGraph takes a MetaGraph and its checkpoint for a model.
func readMetaGraph(path string, tags []string) (*File, error) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	path = filepath.Join(dir, filepath.Base(path))
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	meta, err := parseMetaGraph(data)
	if err != nil {
		return nil, err
	}
	meta, err = chooseGraph([]*tfpb.MetaGraphDef{meta}, tags)
	return &File{Dir: dir, Meta: meta, path: path, variables: strings.TrimSuffix(path, metaSuffix)}, err
}

// firstField matches the start of a message in text form, which no binary one has:
// its first lengths could read as one letter and a colon, but not as a word.
var firstField = regexp.MustCompile(`^\x{feff}?(?:\s|#.*)*(\w{4,})\s*[:{<]`)

func parseMetaGraph(data []byte) (_ *tfpb.MetaGraphDef, err error) {
	if firstField.Match(data) {
		if data, err = fromText("MetaGraphDef", data); err != nil {
			return nil, err
		}
	}
	meta := new(tfpb.MetaGraphDef)
	if err = proto.Unmarshal(data, meta); err == nil && len(meta.GraphDef) == 0 {
		err = errNoGraph
	}
	if err != nil {
		return nil, fmt.Errorf("not a MetaGraph, or a truncated one: %w", err)
	}
	return meta, nil
}

// GraphDefIn returns, in binary form, the graph of a GraphDef or a MetaGraphDef that
// is in either form. What is neither comes back as it is, for the import to refuse.
func GraphDefIn(data []byte) ([]byte, error) {
	switch field := firstField.FindSubmatch(data); {
	case field == nil && !isMetaGraph(data):
		return data, nil
	case field != nil && string(field[1]) == "saved_model_schema_version":
		return nil, nil
	case field != nil && string(field[1]) != "meta_info_def" && string(field[1]) != "graph_def":
		return fromText("GraphDef", data)
	}
	meta, err := parseMetaGraph(data)
	return meta.GetGraphDef(), err
}

// isMetaGraph looks for graph_def.node.op. By the same numbers a GraphDef has a
// reserved field, and a SavedModel has a list of ops, but starts with its version.
func isMetaGraph(data []byte) bool {
	const schemaVersion = 1<<3 | wire.Varint
	if len(data) == 0 || wire.Tag(data[0]) == schemaVersion {
		return false
	}
	return len(payloadOf(payloadOf(payloadOf(data, 2), 1), 2)) > 0
}

func payloadOf(message []byte, field wire.Tag) []byte {
	for r := wire.NewReader(message); r.Next(); {
		if r.Tag == field<<3|wire.Bytes {
			return r.Payload()
		}
	}
	return nil
}
