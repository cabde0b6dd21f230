package tfgocompat_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	old "github.com/galeone/tensorflow/tensorflow/go"
	pb "github.com/galeone/tensorflow/tensorflow/go/core/protobuf/for_core_protos_go_proto"
	tg "github.com/galeone/tfgo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const affine = "../testdata/models/affine" // y = x/2 + 2

// inNewProcess runs a test where TensorFlow has not yet made its pools.
func inNewProcess(t *testing.T, test func()) {
	const variable = "TFGOCOMPAT_TEST"
	if os.Getenv(variable) == t.Name() {
		test()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.Name())
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "--- PASS: "+t.Name())
}

func assertWeCanCall(t *testing.T, opts ...tf.Option) {
	model, err := tf.LoadSavedModel(affine, opts...)
	require.NoError(t, err)
	defer model.Close()
	out, err := model.Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{2})})
	require.NoError(t, err)
	assert.Equal(t, []float32{3}, must(tensor.Values[float32](out["y"])))
}

func TestThreadCountIsRefusedOnceTfgoHasMadeThePool(t *testing.T) {
	inNewProcess(t, func() {
		config := must(proto.Marshal(&pb.ConfigProto{IntraOpParallelismThreads: 7}))
		defer must(old.NewSession(old.NewGraph(), &old.SessionOptions{Config: config})).Close()

		_, err := tf.LoadSavedModel(affine, tf.WithIntraOpThreads(3))
		assert.ErrorContains(t, err, "too late to ask for 3 intra-op threads")
		assertWeCanCall(t)
	})
}

func TestTfgoWorksAfterWeHaveMadeThePool(t *testing.T) {
	inNewProcess(t, func() {
		assertWeCanCall(t, tf.WithIntraOpThreads(3))
		model := tg.LoadModel(affine, []string{"serve"}, nil)
		feeds := map[old.Output]*old.Tensor{model.Op("serving_default_x", 0): must(old.NewTensor([]float32{2}))}
		assert.Equal(t, []float32{3}, valueOf(model.Exec([]old.Output{model.Op("StatefulPartitionedCall", 0)}, feeds)[0]))
	})
}

func TestBothRunOnOneCopyOfTensorFlow(t *testing.T) {
	t.Setenv("TENSORBRIDGE_LIB", t.TempDir()) // a linked copy comes before any other
	assertWeCanCall(t)
	library := must(tf.Library())
	assert.Equal(t, old.Version(), library.Version)

	mapped := regexp.MustCompile(`/\S*libtensorflow_framework\S*`).FindAllString(string(must(os.ReadFile("/proc/self/maps"))), -1)
	mapped = slices.Compact(mapped)
	require.Len(t, mapped, 1)
	assert.Equal(t, filepath.Dir(library.Path), filepath.Dir(mapped[0]))
}
