package tfgocompat

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"runtime"

	old "github.com/galeone/tensorflow/tensorflow/go"
	"github.com/galeone/tensorflow/tensorflow/go/op"

	"github.com/tensorbridge/tensorbridge/tf"
)

// FromScope returns a copy of the scope's whole graph, or the first error met
// in building it. Like tfgo's Exec it finalizes the scope, so add every
// operation first. A node keeps its name, which is Op.Name() of its output.
func FromScope(scope *op.Scope) (*tf.Graph, error) {
	graph, err := fromScope(scope)
	if err != nil {
		return nil, fmt.Errorf("tfgocompat: convert scope: %w", err)
	}
	return graph, nil
}

func fromScope(scope *op.Scope) (*tf.Graph, error) {
	if unset(scope) {
		return nil, errors.New("it is nil or was not made by tfgo")
	}
	graph, err := scope.Finalize()
	if err != nil {
		return nil, err
	}
	graphDef, err := serialize(graph)
	if err != nil {
		return nil, err
	}
	return tf.ImportGraph(graphDef)
}

func serialize(graph *old.Graph) ([]byte, error) {
	defer runtime.KeepAlive(graph) // tfgo does not hold off its own finalizers
	var graphDef bytes.Buffer
	_, err := graph.WriteTo(&graphDef)
	return graphDef.Bytes(), err
}

// unset reports a nil or zero value, on which tfgo's methods crash.
func unset[T any](p *T) bool { return p == nil || reflect.ValueOf(p).Elem().IsZero() }
