package tfgocompat_test

import (
	"testing"

	old "github.com/galeone/tensorflow/tensorflow/go"
	"github.com/galeone/tensorflow/tensorflow/go/op"
	tg "github.com/galeone/tfgo"
	"github.com/galeone/tfgo/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/tfgocompat"
)

func TestImageGraphGivesTfgosOwnAnswer(t *testing.T) {
	build := func() (*op.Scope, old.Output) {
		root := tg.NewRoot()
		picture := image.Read(root, "../tensor/images/testdata/rgb.png", 3)
		return root, picture.ResizeArea(image.Size{Height: 4, Width: 5}).AdjustBrightness(0.1).Value()
	}
	root, y := build()
	want := valueOf(tg.Exec(root, []old.Output{y}, nil, nil)[0])

	root, y = build()
	graph, err := tfgocompat.FromScope(root)
	require.NoError(t, err)
	session := must(tf.NewSession(graph))
	defer session.Close()
	out, err := session.Run(t.Context(), nil, []string{y.Op.Name()})
	require.NoError(t, err)
	assert.Equal(t, want, must(out[y.Op.Name()].Nested()))
}

func TestUnusableScopesAreErrors(t *testing.T) {
	broken, used := tg.NewRoot(), tg.NewRoot()
	op.Add(broken, tg.Const(broken, int32(1)), tg.Const(broken, "text"))
	tg.Exec(used, []old.Output{tg.Const(used, int32(1))}, nil, nil)
	for want, scope := range map[string]*op.Scope{"Add": broken, "finalized": used, "nil": nil, "not made by tfgo": {}} {
		_, err := tfgocompat.FromScope(scope)
		assert.ErrorContains(t, err, want)
	}
}
