package tf_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestVariableOfASignatureWithNoOutputsIsListed(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(modelDir("effects"))))
	file, saved := filepath.Join(dir, "saved_model.pb"), new(tfpb.SavedModel)
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, proto.Unmarshal(data, saved))
	delete(saved.MetaGraphs[0].SignatureDef, "total")
	data, err = proto.Marshal(saved)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, data, 0o600))

	m, err := tf.LoadSavedModel(dir)
	require.NoError(t, err)
	defer m.Close()
	call(t, signature(t, m, "add"), tf.Tensors{"x": tensor.Scalar[float32](2)})
	require.Equal(t, []float32{2}, variableAs[float32](t, m, "Variable"))
}
