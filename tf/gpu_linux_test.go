package tf_test

import (
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/standingpu"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

// withStandInGPUs is inOwnProcess, with two GPUs in the child.
func withStandInGPUs(t *testing.T) bool {
	t.Helper()
	if os.Getenv(childMarker) != "" {
		return true
	}
	return inOwnProcess(t, standingpu.Env(t))
}

func openDevices(t *testing.T, opts ...tf.Option) *tf.Devices {
	t.Helper()
	devices, err := tf.OpenDevices(opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, devices.Close()) })
	return devices
}

func gpusOf(devices *tf.Devices) []tf.Device {
	return slices.DeleteFunc(devices.List(), func(d tf.Device) bool { return d.Type != "GPU" })
}

func encoded(t *testing.T, entries map[any]*tensor.Tensor) *tensor.Tensor {
	t.Helper()
	m := tensormap.New()
	for key, value := range entries {
		keyTensor, err := tensor.Of(key)
		require.NoError(t, err)
		require.NoError(t, m.Insert(keyTensor, value))
	}
	x, err := variant.Encode(m)
	require.NoError(t, err)
	return x
}

// contentsOf returns a tensor's bytes, or its maps in a form that ignores their order.
func contentsOf(t *testing.T, x *tensor.Tensor) any {
	t.Helper()
	if x.DType() != tensor.Variant {
		serialized, err := tensor.MarshalProto(x)
		require.NoError(t, err)
		return string(serialized)
	}
	var all []map[any]any
	for _, element := range values[tensor.VariantData](t, x) {
		entries := map[any]any{"type": element.TypeName}
		for pair := range slices.Chunk(element.Tensors, 2) {
			entries[contentsOf(t, pair[0])] = contentsOf(t, pair[1])
		}
		all = append(all, entries)
	}
	return all
}

func TestWithAGPUVisible(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("here TensorFlow aborts when an LSTM's lists are on a plugin's device")
	}
	if !withStandInGPUs(t) {
		return
	}
	require.Len(t, gpusOf(openDevices(t)), 2)
	t.Run("models give Python's answers", TestModelsGivePythonsAnswersWhereverTheyRun)
	t.Run("a model takes and returns maps", TestKeptMapFeedsAnotherModelAfterItsOwnIsClosed)
	t.Run("variants of any shape come back", TestVariantsOfAnyShapeComeBack)
	t.Run("a context restores what it saved", TestContextRestoresWhatItSaved)
	t.Run("a queue loses nothing", TestTakeThatTimesOutLeavesEveryElementInTheQueue)
	t.Run("seeded ops keep their sequences", TestSeededOpsKeepTheirSequencesThroughMoves)
	t.Run("models are imported and exported", TestImportedAndExportedModelsAnswerAsTheirSources)
	t.Run("optimizing is portable", testOnlyPortableKernelsAreChosen)
	t.Run("maps pass through any op", testMapsPassThroughOpsThatHaveGPUKernels)
	t.Run("a context keeps maps in variables", testContextKeepsMapsInVariables)
	t.Run("other values still use the GPU", testOnlyVariantsAreKeptFromTheGPU)
	t.Run("values move between devices", testValuesMoveBetweenGPUs)
}

func testMapsPassThroughOpsThatHaveGPUKernels(t *testing.T) {
	variants := []tensor.DType{tensor.Variant}
	b := tf.NewBuilder()
	m := b.Placeholder("m", tensor.Variant, tensor.Shape{})
	same := b.Function("same", func(f *tf.Builder) (args, results []tf.Output) {
		x := f.Placeholder("x", tensor.Variant, nil)
		return []tf.Output{x}, []tf.Output{f.Op("Identity", nil, x)}
	})
	isEmpty := b.Function("is_empty", func(f *tf.Builder) (args, results []tf.Output) {
		x := f.Placeholder("x", tensor.Variant, nil)
		return []tf.Output{x}, []tf.Output{f.Op("Equal", nil, f.Op("TensorMapSize", nil, x), 0)}
	})
	handle := b.Op("VarHandleOp", tf.Attrs{"dtype": tensor.Variant, "shape": tensor.Shape{}, "shared_name": "stored"})
	list := b.Op("EmptyTensorList", tf.Attrs{"element_dtype": tensor.Variant}, int32(-1), int32(-1))
	fetches := []string{m.Name()}
	for _, y := range []tf.Output{
		b.Op("Identity", nil, m),
		b.Device("/device:GPU:1").Op("Identity", nil, m),
		b.Op("PartitionedCall", tf.Attrs{"f": same, "Tout": variants}, []tf.Output{m}),
		b.Device("/device:GPU:0").Op("PartitionedCall", tf.Attrs{"f": same, "Tout": variants}, []tf.Output{m}),
		b.Op("If", tf.Attrs{"then_branch": same, "else_branch": same, "Tout": variants}, b.Op("Equal", nil, b.Op("TensorMapSize", nil, m), 2), []tf.Output{m}),
		b.Op("While", tf.Attrs{"cond": isEmpty, "body": same}, []tf.Output{m}),
		b.Op("While", tf.Attrs{"cond": isEmpty, "body": same, "_lower_using_switch_merge": true}, []tf.Output{m}),
		b.After(b.Op("AssignVariableOp", nil, handle, m)).Op("ReadVariableOp", tf.Attrs{"dtype": tensor.Variant}, handle),
		b.Op("TensorListPopBack", tf.Attrs{"element_dtype": tensor.Variant}, b.Op("TensorListPushBack", nil, list, m), int32(-1)).Nth(1),
		b.Op("OptionalGetValue", tf.Attrs{"output_types": variants, "output_shapes": []tensor.Shape{{}}}, b.Op("OptionalFromValue", nil, []tf.Output{m})),
	} {
		fetches = append(fetches, y.Name())
	}
	g := builtGraph(t, b)
	one, two := tensor.Vector([]float32{1}), tensor.Vector([]float32{2})
	for _, s := range []*tf.Session{sessionOn(t, g), joined(t, graphContext(t), "g", g)} {
		for _, in := range []*tensor.Tensor{
			encoded(t, map[any]*tensor.Tensor{"a": one, "b": two}), encoded(t, map[any]*tensor.Tensor{1: one, 2: two}),
		} {
			for _, fetch := range fetches {
				out, err := s.Run(t.Context(), tf.Tensors{"m": in}, []string{fetch})
				require.NoError(t, err, fetch)
				assert.Equal(t, contentsOf(t, in), contentsOf(t, out[fetch]), fetch)
			}
		}
	}
}

// A context refuses to move a variable, which shows where it is.
func testOnlyVariantsAreKeptFromTheGPU(t *testing.T) {
	b := tf.NewBuilder()
	b.Op("TensorMapInsert", nil, b.Op("EmptyTensorMap", nil), "w", b.Variable("w", []float32{1, 2}))
	c := graphContext(t)
	joined(t, c, "maps", builtGraph(t, b))
	_, err := c.Add("elsewhere", weightGraph(t, "/device:CPU:0", []float32{1, 2}))
	assert.ErrorContains(t, err, "device:GPU:0 already")
}

func testValuesMoveBetweenGPUs(t *testing.T) {
	devices, before := openDevices(t), settledStats()
	move := func(x *tensor.Tensor, to string) *tensor.Tensor {
		moved, err := devices.Copy(x, to)
		require.NoError(t, err)
		require.Equal(t, "/device:"+to, tf.DeviceOf(moved))
		return moved
	}
	x, data := ramp(t, 1024)
	byName := encoded(t, map[any]*tensor.Tensor{"a": x, "text": tensor.Scalar("a string that is too long to be stored inline")})
	byNumber := encoded(t, map[any]*tensor.Tensor{1: x, 2: tensor.Scalar[int32](7), 3: tensor.Vector([]float32{})})
	both, err := tensor.Stack(byName, encoded(t, map[any]*tensor.Tensor{"inner": byNumber}))
	require.NoError(t, err)
	for _, value := range []*tensor.Tensor{x, byName, byNumber, both} {
		want := contentsOf(t, value)
		for _, device := range []string{"GPU:0", "GPU:1", "CPU:0", "GPU:1"} {
			moved := move(value, device)
			if tf.DeviceOf(value) != "" {
				require.NoError(t, value.Close())
			}
			value = moved
			assert.Equal(t, want, contentsOf(t, toHost(t, value)), device)
		}
		require.NoError(t, value.Close())
	}
	awaitStats(t, before)

	onGPU, want := closeLater(t, move(byName, "GPU:0")), slices.Clone(data)
	assert.Equal(t, before.Objects+1, settledStats().Objects, "the one numeric value is on the device")
	clear(data)
	out := call(t, signature(t, load(t, "maps"), "", tf.KeepOutputs("map")), tf.Tensors{"m": onGPU, "key": tensor.Scalar("a")})
	assert.Equal(t, want, values[float32](t, out["value"]))
	assert.Equal(t, want, floatsInMap(t, toHost(t, closeLater(t, move(closeLater(t, out["map"]), "GPU:1"))), "a"))
}

func TestFirstSessionFixesTheGPUOptions(t *testing.T) {
	if !withStandInGPUs(t) {
		return
	}
	load(t, "affine", tf.WithGPUs()) // it sets up no GPU
	load(t, "affine", tf.WithGPUs(1), tf.WithGPUMemory(0.25, false))
	for want, option := range map[string]tf.Option{
		"too late to choose GPUs 0:":    tf.WithGPUs(0),
		"too late to choose GPUs 1,0":   tf.WithGPUs(1, 0),
		"too late to change how GPU":    tf.WithGPUMemory(0.5, false),
		"GPU memory is taken: TensorFl": tf.WithGPUMemory(0.25, true),
	} {
		_, err := tf.LoadSavedModel(modelDir("affine"), option)
		assert.ErrorContains(t, err, want)
		_, err = tf.OpenDevices(option)
		assert.ErrorContains(t, err, want)
	}
	load(t, "affine", tf.WithGPUs(1), tf.WithGPUMemory(0.25, false))
	assert.Empty(t, gpusOf(openDevices(t, tf.WithGPUs())))
	inherited := gpusOf(openDevices(t))
	require.Len(t, inherited, 1)
	assert.EqualValues(t, 512<<20, inherited[0].MemoryBytes, "a quarter of the stand-in's 2 GiB")
}

func TestFewerGPUsWillDoIfTheyKeepTheirNumbers(t *testing.T) {
	if !withStandInGPUs(t) {
		return
	}
	assert.Len(t, gpusOf(openDevices(t)), 2)
	assert.Len(t, gpusOf(openDevices(t, tf.WithGPUs(0))), 1)
	_, err := tf.OpenDevices(tf.WithGPUs(1))
	assert.ErrorContains(t, err, "too late to choose GPUs 1")
}

func TestGPUOptionsMayDifferWhereThereIsNoGPU(t *testing.T) {
	if len(gpusOf(openDevices(t))) > 0 {
		t.Skip("this machine has a GPU")
	}
	load(t, "affine", tf.WithGPUMemory(0.25, false))
	load(t, "affine", tf.WithGPUMemory(0.5, true), tf.WithGPUs(3))
}

func testContextKeepsMapsInVariables(t *testing.T) {
	b := tf.NewBuilder()
	for _, name := range []string{"first", "second"} {
		b.Op("VarHandleOp", tf.Attrs{"dtype": tensor.Variant, "shape": tensor.Shape{}, "shared_name": name})
	}
	c := graphContext(t)
	joined(t, c, "g", builtGraph(t, b))
	m := encoded(t, map[any]*tensor.Tensor{"a": tensor.Scalar(1.5), "b": tensor.Scalar(2.5)})
	for _, name := range []string{"first", "second"} {
		require.NoError(t, c.SetVariable(t.Context(), name, m))
		got, err := c.Variable(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, contentsOf(t, m), contentsOf(t, got))
	}
}
