package serving_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/bits"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/batch"
	pb "github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

var (
	watching = serving.Config{Poll: tick}
	latest   = serving.Target{Model: "m"}
)

func TestEachPolicyServesItsVersions(t *testing.T) {
	base := versionsOf(t, "affine", 0, 2, 10)
	require.NoError(t, os.Rename(filepath.Join(base, "2"), filepath.Join(base, "00000002")))
	require.NoError(t, os.WriteFile(filepath.Join(base, "11"), nil, 0o600))
	f := start(t, watching)
	for _, c := range []struct {
		policy serving.Model
		latest int64
		want   string
	}{
		{serving.Model{}, 10, "10 AVAILABLE"},
		{serving.Model{Latest: 2}, 10, "10 AVAILABLE, 2 AVAILABLE"},
		{serving.Model{Specific: []int64{0, 2, 7}}, 2, "10 END, 2 AVAILABLE, 0 AVAILABLE"},
		{serving.Model{All: true}, 10, "10 AVAILABLE, 2 AVAILABLE, 0 AVAILABLE"},
		{serving.Model{Specific: []int64{7}}, 10, "10 AVAILABLE, 2 AVAILABLE, 0 AVAILABLE"}, // nothing can take over
	} {
		c.policy.Name, c.policy.Dir = "m", base
		require.NoError(t, f.SetModels(t.Context(), c.policy))
		assert.Equal(t, c.latest, f.answeredBy(latest))
		f.awaitStatus("m", c.want)
	}
	assert.Zero(t, f.answeredBy(serving.Target{Model: "m", Version: new(int64(0))}))
}

func TestDeletingTheLatestVersionRollsBackButDeletingAllDoesNot(t *testing.T) {
	base := versionsOf(t, "affine", 1, 2)
	f := start(t, watching, serving.Model{Name: "m", Dir: base})
	require.NoError(t, os.RemoveAll(filepath.Join(base, "2")))
	f.awaitStatus("m", "2 END, 1 AVAILABLE")
	require.NoError(t, os.RemoveAll(base))
	require.NoError(t, f.SetModels(t.Context(), serving.Model{Name: "m", Dir: base, Latest: 1}))
	assert.EqualValues(t, 1, f.answeredBy(latest))
}

const weights = "variables/variables.data-00000-of-00001"

func TestAHalfCopiedVersionIsReportedAndRetriedWhileTheOldOneServes(t *testing.T) {
	base := versionsOf(t, "affine", 1)
	dir := addVersion(t, base, 2, "affine", map[string]string{weights: "half"})
	f := start(t, serving.Config{Poll: tick, Retries: -1}, serving.Model{Name: "m", Dir: base})
	f.awaitStatus("m", "2 END failed, 1 AVAILABLE")
	assert.EqualValues(t, 1, f.answeredBy(latest))
	_, answer := f.ask("m/versions/2", "")
	assert.Contains(t, answer, "copy or export the model again")

	whole, err := os.ReadFile(filepath.Join(base, "1", weights))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, weights), whole, 0o600))
	f.awaitStatus("m", "2 AVAILABLE, 1 END")
}

func TestAVersionThatLoadedWithHalfAVocabularyIsLoadedAgain(t *testing.T) {
	base := t.TempDir()
	dir := addVersion(t, base, 1, "text", map[string]string{"assets/vocab.txt": "go\n"})
	f := start(t, watching, serving.Model{Name: "m", Dir: base})
	const request = `{"signature_name": "lookup", "inputs": ["go", "bridge"]}`
	_, answer := f.ask("m:predict", request)
	require.JSONEq(t, `{"outputs": [0, -1]}`, answer)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "assets", "vocab.txt"), []byte("go\ntensor\nbridge\n"), 0o600))
	assert.Eventually(t, func() bool { _, answer := f.ask("m:predict", request); return strings.Contains(answer, "[0,2]") }, patience, tick)
}

// lineCounter counts the log's lines that hold some text.
type lineCounter struct {
	text string
	n    atomic.Int64
}

func (c *lineCounter) Write(line []byte) (int, error) {
	c.n.Add(int64(strings.Count(string(line), c.text)))
	return len(line), nil
}

func (c *lineCounter) logger() *slog.Logger { return slog.New(slog.NewTextHandler(c, nil)) }

func TestABrokenVersionIsTriedOnlyAsOftenAsAsked(t *testing.T) {
	base, failures := t.TempDir(), &lineCounter{text: "cannot load a version"}
	addVersion(t, base, 1, "affine", map[string]string{"saved_model.pb": "broken"})
	f := start(t, serving.Config{Poll: -1, Retries: 2, RetryInterval: tick, Logger: failures.logger()})
	require.ErrorIs(t, f.SetModels(t.Context(), serving.Model{Name: "m", Dir: base}), serving.ErrNotReady)
	assert.ErrorContains(t, f.Wait(t.Context()), "truncated or damaged")
	assert.EqualValues(t, 3, failures.n.Load())
}

func TestALabelMovesOnlyWhenItsNewVersionIsThere(t *testing.T) {
	base, stable := versionsOf(t, "affine", 1), serving.Target{Model: "m", Label: "stable"}
	on := func(version int64) serving.Model {
		return serving.Model{Name: "m", Dir: base, Labels: map[string]int64{"stable": version}}
	}
	assert.ErrorContains(t, start(t, watching, on(1)).SetModels(t.Context(), on(3)), "not currently available")

	f := start(t, serving.Config{Poll: tick, EarlyLabels: true}, on(1))
	require.NoError(t, f.SetModels(t.Context(), on(3)))
	addVersion(t, base, 2, "affine", nil)
	f.awaitStatus("m", "2 AVAILABLE, 1 AVAILABLE")
	assert.Equal(t, [2]int64{2, 1}, [2]int64{f.answeredBy(latest), f.answeredBy(stable)})
	addVersion(t, base, 3, "affine", nil)
	f.awaitStatus("m", "3 AVAILABLE, 2 END, 1 END")
	assert.EqualValues(t, 3, f.answeredBy(stable))
}

func TestAnOldVersionStaysUntilItsLastRequestHasEnded(t *testing.T) {
	base := versionsOf(t, "affine", 1)
	f := start(t, watching, serving.Model{Name: "m", Dir: base})
	require.NoError(t, f.Use(latest, func(m *tf.Model, _ int64) error {
		addVersion(t, base, 2, "affine", nil)
		f.awaitStatus("m", "2 AVAILABLE, 1 UNLOADING")
		_, err := m.Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{1})})
		return err
	}))
	f.awaitStatus("m", "2 AVAILABLE, 1 END")
}

func TestTwentyVersionsRollOutUnderLoadWithNoFailedRequest(t *testing.T) {
	base := versionsOf(t, "affine", 1)
	f := start(t, serving.Config{Poll: tick, Batching: &batch.Config{}}, serving.Model{Name: "m", Dir: base})
	req := predictRequest(t, "m", "", map[string]any{"x": []float32{4}})
	var done atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer done.Store(true)
	for _, ask := range []func() bool{
		func() bool {
			_, answer := f.ask("m:predict", `{"inputs": [4]}`)
			return assert.JSONEq(t, `{"outputs": [4]}`, answer)
		},
		func() bool { return assert.NoError(t, f.invoke("Predict", req, new(pb.PredictResponse))) },
		func() bool { return f.answeredBy(latest) > 0 },
	} {
		clients.Go(func() {
			for !done.Load() && ask() {
			}
		})
	}
	for number := 2; number <= 21; number++ {
		addVersion(t, base, number, "affine", nil)
		require.Eventually(t, func() bool { return f.answeredBy(latest) == int64(number) }, patience, tick)
	}
}

func TestAConfigFileIsFollowedAndItsFaultsChangeNothing(t *testing.T) {
	base, path, faults := versionsOf(t, "affine", 1, 2), filepath.Join(t.TempDir(), "models.config"), &lineCounter{text: "cannot apply"}
	write := func(text string) {
		require.NoError(t, os.WriteFile(path+".new", []byte(text), 0o600))
		require.NoError(t, os.Rename(path+".new", path))
	}
	config := func(name, more string) string {
		return fmt.Sprintf("\ufeff# models\r\nmodel_config_list: { config: { name: '%s', base_path: %q, model_platform: 'tensorflow' %s } }\r\n", name, base, more)
	}
	f := start(t, serving.Config{Logger: faults.logger()})
	write(config("m", ""))
	require.NoError(t, f.WatchConfigFile(t.Context(), path, tick))
	for i, bad := range []string{"", "model_config_list {", config("m", "logging_config {}"), config("m", "version_labels { key: 'a' value: 9 }")} {
		write(bad)
		require.Eventually(t, func() bool { return faults.n.Load() == int64(i+1) }, patience, tick, bad)
		assert.EqualValues(t, 2, f.answeredBy(latest))
	}
	write(config("m", "model_version_policy { specific { versions: 1 } } version_labels { key: 'a' value: 1 }"))
	f.awaitStatus("m", "2 END, 1 AVAILABLE")
	assert.EqualValues(t, 1, f.answeredBy(serving.Target{Model: "m", Label: "a"}))
	write(config("n", "model_version_policy { all {} }"))
	f.awaitStatus("n", "2 AVAILABLE, 1 AVAILABLE")
	f.awaitStatus("m", "2 END, 1 END")
}

func TestAProgramsOwnModelIsServedReplacedAndRemoved(t *testing.T) {
	f := start(t, serving.Config{}, testModel("mlp"))
	load := func() *tf.Model {
		m, err := tf.LoadSavedModel(testModel("affine").Dir)
		require.NoError(t, err)
		return m
	}
	assert.ErrorContains(t, f.Add(t.Context(), "mlp", 1, load()), "from a folder")
	assert.Error(t, f.Add(t.Context(), "m", 1, nil))
	require.NoError(t, f.Add(t.Context(), "m", 7, load()))
	require.NoError(t, f.Add(t.Context(), "m", 8, load()))
	require.NoError(t, f.SetModels(t.Context()))
	f.awaitStatus("m", "8 AVAILABLE, 7 END")
	_, answer := f.ask("m/versions/8:predict", `{"inputs": [4]}`)
	assert.JSONEq(t, `{"outputs": [4]}`, answer)

	require.NoError(t, f.Remove(t.Context(), "m"))
	_, _, err := f.Predict(t.Context(), latest, nil)
	var missing *tf.StatusError
	require.ErrorAs(t, err, &missing)
	assert.Equal(t, tf.NotFound, missing.Code)
	require.NoError(t, f.Close())
	assert.ErrorIs(t, f.Add(t.Context(), "m", 9, load()), tf.ErrModelClosed)
}

const warmUpFile = "assets.extra/tf_serving_warmup_requests"

// record frames a request as a TFRecord.
func record(t *testing.T, req *pb.PredictRequest) string {
	payload, err := proto.Marshal(&pb.PredictionLog{PredictLog: &pb.PredictionLog_Predict{Request: req}})
	require.NoError(t, err)
	checked := func(data []byte) string {
		sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
		return string(binary.LittleEndian.AppendUint32(data, bits.RotateLeft32(sum, 17)+0xa282ead8))
	}
	return checked(binary.LittleEndian.AppendUint64(nil, uint64(len(payload)))) + checked(payload)
}

func TestAWarmUpFileFromPythonRunsBeforeTheVersionServes(t *testing.T) {
	file, err := os.ReadFile("../testdata/protocols_warmup.tfrecord") // two of its requests count
	require.NoError(t, err)
	base := t.TempDir()
	addVersion(t, base, 1, "protocols", map[string]string{warmUpFile: string(file)})
	for repeats, want := range map[int]string{0: "3", 5: "11", -1: "1"} {
		_, answer := start(t, serving.Config{WarmUpRepeats: repeats}, serving.Model{Name: "m", Dir: base}).
			ask("m:predict", `{"signature_name": "count", "inputs": {}}`)
		assert.JSONEq(t, `{"outputs": `+want+`}`, answer)
	}
}

func TestAVersionIsOptimizedWithItsWarmUpRequestsAsSamples(t *testing.T) {
	base, path := t.TempDir(), filepath.Join(t.TempDir(), "log")
	file, err := os.ReadFile("../testdata/protocols_warmup.tfrecord")
	require.NoError(t, err)
	addVersion(t, base, 1, "protocols", map[string]string{warmUpFile: string(file)})
	log, err := os.Create(path)
	require.NoError(t, err)
	defer log.Close()
	for _, off := range []bool{false, true} {
		f := startWith(t, serving.Config{NoOptimization: off, Logger: slog.New(slog.NewTextHandler(log, nil))}, nil, serving.Model{Name: "m", Dir: base})
		samples := map[string]int{}
		require.NoError(t, f.Use(latest, func(m *tf.Model, _ int64) error {
			for _, report := range m.Optimizations() {
				samples[report.Signature] = report.Samples
			}
			return nil
		}))
		assert.Equal(t, [2]bool{!off, !off}, [2]bool{samples["serving_default"] > 0, samples["regress"] > 0})
		assert.EqualValues(t, 1, f.answeredBy(latest))
		_, answer := f.ask("m:predict", `{"signature_name": "count", "inputs": {}}`)
		assert.JSONEq(t, `{"outputs": 3}`, answer, "only the warm-up's two requests have counted")
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Len(t, regexp.MustCompile(`msg=optimization model=m version=1 .*signature.serving_default=`).FindAll(text, -1), 1)
}

func TestAVersionWhoseWarmUpFailsIsNotServed(t *testing.T) {
	good := record(t, predictRequest(t, "", "", map[string]any{"x": []float32{1}}))
	for file, want := range map[string]string{
		good[:len(good)-1]:                               "truncated or damaged",
		gzipped(t, good).String():                        "uncompressed TFRecord",
		good + record(t, predictRequest(t, "", "", nil)): "record 1",
		strings.Repeat(good, 1001):                       "exceeds the maximum",
	} {
		base := t.TempDir()
		addVersion(t, base, 1, "affine", map[string]string{warmUpFile: file})
		assert.ErrorContains(t, start(t, serving.Config{}).SetModels(t.Context(), serving.Model{Name: "m", Dir: base}), want)
	}
}

func TestCloseEndsAWarmUpThatNeverWould(t *testing.T) {
	base := t.TempDir()
	file := record(t, predictRequest(t, "", "tick", nil)) + record(t, predictRequest(t, "", "endless_on_zero", map[string]any{"n": int64(0)}))
	addVersion(t, base, 1, "loops", map[string]string{warmUpFile: file})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f := start(t, serving.Config{Options: []tf.Option{tf.WithObserver(func(context.Context, tf.CallInfo) { cancel() })}})
	require.ErrorIs(t, f.SetModels(ctx, serving.Model{Name: "m", Dir: base}), context.Canceled)
	f.awaitStatus("m", "1 LOADING")
	require.NoError(t, f.Close())
}

func TestRequestsAreBatchedByAVersionsOwnParameters(t *testing.T) {
	base := t.TempDir()
	addVersion(t, base, 1, "affine", map[string]string{"batching_params.pbtxt": "max_batch_size { value: 3 } batch_timeout_micros { value: 60000000 }"})
	var calls atomic.Int64
	observed := &batch.Config{Observer: func(info batch.Info) { calls.Store(int64(info.Calls)) }}
	f := start(t, serving.Config{Batching: observed, PerModelBatching: true}, serving.Model{Name: "m", Dir: base})
	var clients sync.WaitGroup
	for x := range 3 {
		clients.Go(func() {
			status, answer := f.ask("m:predict", fmt.Sprintf(`{"instances": [%d]}`, 2*x))
			assert.Equal(t, http.StatusOK, status)
			assert.JSONEq(t, fmt.Sprintf(`{"predictions": [%d]}`, x+2), answer)
		})
	}
	clients.Wait()
	assert.Eventually(t, func() bool { return calls.Load() == 3 }, patience, tick)
	f.awaitMetric("batch_rows m", 3)
	f.awaitMetric("requests_total OK,predict,m,rest", 3)
	f.awaitMetric("model_version OK,m,AVAILABLE,1", 1)
}
