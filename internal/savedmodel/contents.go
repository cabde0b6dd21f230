package savedmodel

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Contents is a model as plain data. Its tensors may be kept in TensorFlow.
type Contents struct {
	Graph      *tfpb.GraphDef
	Signatures map[string]*tfpb.SignatureDef
	Variables  []Variable
	Tables     []Table
	InitOps    []string          // nodes that every loader runs, after restoring
	Assets     map[string]string // files, by the tensor that takes the path when InitOps run
	// Beside is a model's folder, or empty. Its assets, warm-up requests and labels are copied too.
	Beside string
	// BlockFusions keeps whoever loads the graph from the fusions that change answers.
	BlockFusions bool
}

// Variable is a node that declares a variable, and so gives its dtype and shape.
type Variable struct {
	Node  string
	Value *tensor.Tensor
	// Initializer is a node that sets it, in place of Value. Write cannot run one.
	Initializer string
}

// Table is a mutable table's node, with what LookupTableExportV2 gives for it.
type Table struct {
	Node         string
	Keys, Values *tensor.Tensor
}

// Close closes the values of the variables and tables.
func (c *Contents) Close() {
	for _, v := range c.Variables {
		_ = v.Value.Close()
	}
	for _, t := range c.Tables {
		native.CloseAll([]*tensor.Tensor{t.Keys, t.Values})
	}
}

const (
	servingTag       = "serve"
	mainOpCollection = "saved_model_main_op"
	// maxFileSize is the most that TensorFlow parses.
	maxFileSize = math.MaxInt32
)

// File returns the model that c would be written as. It takes over c.Graph, and
// borrows the tensors for each Initialize.
func (c *Contents) File() (*File, error) {
	library, err := cbridge.Load()
	if err != nil {
		return nil, err
	}
	f := &File{Dir: c.Beside, Meta: &tfpb.MetaGraphDef{
		MetaInfoDef:  &tfpb.MetaGraphDef_MetaInfoDef{Tags: []string{servingTag}, TensorflowVersion: library.Version},
		SignatureDef: maps.Clone(c.Signatures), CollectionDef: map[string]*tfpb.CollectionDef{},
	}}
	delete(f.Meta.SignatureDef, initOpSignature) // InitOps replaces it
	graphdef.RemoveBarriers(c.Graph)             // whoever imports the graph adds them, if they need them
	if c.BlockFusions {
		graphdef.BlockWrongFusions(c.Graph)
	}
	added := &graphdef.Nodes{Scope: unusedScope(c.Graph)}
	if f.state, err = c.addSaver(added, f.Meta); err != nil {
		return nil, err
	}
	if len(c.InitOps) > 0 {
		mainOp := added.Add("NoOp", nil, controlsOn(c.InitOps)...)
		f.Meta.CollectionDef[mainOpCollection] = &tfpb.CollectionDef{NodeList: &tfpb.CollectionDef_NodeList{Value: []string{mainOp}}}
	}
	if err := f.addAssets(c.Assets); err != nil {
		return nil, err
	}
	c.Graph.Node = append(c.Graph.Node, added.List...)
	f.Meta.GraphDef, err = proto.MarshalOptions{Deterministic: true}.Marshal(c.Graph)
	return f, err
}

// addAssets gives each file a name of its own in the assets folder.
func (f *File) addAssets(paths map[string]string) error {
	f.assetSources = map[string]string{}
	for _, fed := range slices.Sorted(maps.Keys(paths)) {
		if paths[fed] == "" {
			return errors.New("an asset's path is empty")
		}
		path, err := filepath.Abs(paths[fed])
		if err != nil {
			return err
		}
		name := filepath.Base(path)
		for i := 1; f.assetSources[name] != "" && f.assetSources[name] != path; i++ {
			name = fmt.Sprint(i, "_", filepath.Base(path))
		}
		f.assetSources[name] = path
		info := &tfpb.TensorInfo{Name: graphdef.ParseEndpoint(fed).String()}
		f.Meta.AssetFileDef = append(f.Meta.AssetFileDef, &tfpb.AssetFileDef{TensorInfo: info, Filename: name})
	}
	return nil
}

// InitOps returns the nodes that Initialize has run, and the assets that it fed
// them, by tensor.
func (f *File) InitOps(index *graphdef.Index) (nodes []string, assets map[string]string, err error) {
	if nodes, err = f.initializers(index); err != nil {
		return nil, nil, err
	}
	defs, err := f.assetDefs()
	assets = map[string]string{}
	for _, asset := range defs {
		assets[asset.GetTensorInfo().GetName()] = f.assetPath(asset.Filename)
	}
	return nodes, assets, err
}
