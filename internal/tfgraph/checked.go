package tfgraph

import (
	"errors"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Checked is a GraphDef that TensorFlow has accepted, with the shapes that it
// inferred. It never changes, and holds no native memory.
type Checked struct {
	serialized []byte
	outputs    map[string][]graphdef.Spec // by node

	// Nodes hold a second copy of the constants, so only inspection parses them.
	parse  sync.Once
	nodes  []*tfpb.NodeDef
	byName map[string]*tfpb.NodeDef
}

// ErrNotChecked reports a nil or zero Checked.
var ErrNotChecked = errors.New("the graph is nil, or came from neither ImportGraph nor a Builder")

// Check imports a serialized GraphDef on trial. It takes over the bytes.
func Check(serialized []byte) (*Checked, error) {
	if _, err := cbridge.Load(); err != nil {
		return nil, err
	}
	scratch := New()
	defer scratch.Delete()
	_, err := scratch.Import(serialized)
	c := &Checked{serialized: serialized, outputs: map[string][]graphdef.Spec{}}
	for name := range scratch.Index.Nodes() {
		if err != nil {
			return nil, err
		}
		c.outputs[name], err = scratch.DescribeAll(name)
	}
	if len(c.outputs) == 0 {
		return nil, errors.Join(err, errors.New("no operations were found: this must be a GraphDef or a MetaGraph, "+
			"and a saved_model.pb is loaded, by its folder, with tf.LoadSavedModel"))
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Bytes returns the GraphDef, which must not be modified.
func (c *Checked) Bytes() ([]byte, error) {
	if c == nil || c.serialized == nil {
		return nil, ErrNotChecked
	}
	return c.serialized, nil
}

// Outputs describes a node's outputs. They must not be modified.
func (c *Checked) Outputs(node string) []graphdef.Spec { return c.outputs[node] }

// Nodes returns the nodes in order and by name. They must not be modified.
func (c *Checked) Nodes() ([]*tfpb.NodeDef, map[string]*tfpb.NodeDef, error) {
	serialized, err := c.Bytes()
	if err != nil {
		return nil, nil, err
	}
	c.parse.Do(func() {
		def, _ := Parse(serialized) // it parsed in Check
		c.nodes, c.byName = def.Node, make(map[string]*tfpb.NodeDef, len(def.Node))
		for _, node := range def.Node {
			c.byName[node.Name] = node
		}
	})
	return c.nodes, c.byName, nil
}
