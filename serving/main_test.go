package serving_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	pb "github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	// patience bounds waits for what must happen. Only a failure or a very busy machine spends it.
	patience = time.Minute
	tick     = 2 * time.Millisecond
)

// TestMain fails the run if any test leaves something behind in TensorFlow.
func TestMain(m *testing.M) {
	code := m.Run()
	for deadline := time.Now().Add(patience); tf.ReadStats() != (tf.Stats{}); time.Sleep(tick) {
		if time.Now().After(deadline) {
			fmt.Printf("FAIL: the tests leaked %+v\n", tf.ReadStats())
			os.Exit(1)
		}
	}
	os.Exit(code)
}

// testModel is one of testdata/models, which scripts/make_protocol_models.py and its like describe.
func testModel(name string) serving.Model {
	return serving.Model{Name: name, Dir: filepath.Join("..", "testdata", "models", name)}
}

// fixture is a Server on two loopback ports.
type fixture struct {
	*serving.Server
	t    testing.TB
	http *httptest.Server
	conn *grpc.ClientConn
}

// start turns optimization off, since it takes most of a small model's loading.
func start(t testing.TB, config serving.Config, models ...serving.Model) *fixture {
	t.Helper()
	config.NoOptimization = true
	return startWith(t, config, nil, models...)
}

func startWith(t testing.TB, config serving.Config, options []grpc.ServerOption, models ...serving.Model) *fixture {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s, err := serving.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	if len(models) > 0 {
		require.NoError(t, s.SetModels(t.Context(), models...))
	}
	f := &fixture{Server: s, t: t, http: httptest.NewServer(s)}
	t.Cleanup(f.http.Close)

	server := grpc.NewServer(append(s.GRPCOptions(), options...)...)
	s.RegisterGRPC(server)
	s.RegisterHealth(server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(s.GRPCListener(listener)) }()
	t.Cleanup(server.Stop)
	f.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.conn.Close() })
	return f
}

// ask posts a body, or gets if it is empty. A path that does not start with a slash is under /v1/models/.
func (f *fixture) ask(path, body string) (status int, answer string) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	return f.send(f.request(f.t.Context(), method, path, strings.NewReader(body)))
}

func (f *fixture) request(ctx context.Context, method, path string, body io.Reader) *http.Request {
	if !strings.HasPrefix(path, "/") {
		path = "/v1/models/" + path
	}
	req, err := http.NewRequestWithContext(ctx, method, f.http.URL+path, body)
	assert.NoError(f.t, err)
	return req
}

// send returns 0 and the error if there is no answer.
func (f *fixture) send(req *http.Request) (status int, answer string) {
	resp, err := f.http.Client().Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.NoError(f.t, err)
	return resp.StatusCode, string(body)
}

func methodPath(name string) string {
	if name == "GetModelStatus" || name == "HandleReloadConfigRequest" {
		return "/tensorflow.serving.ModelService/" + name
	}
	return "/tensorflow.serving.PredictionService/" + name
}

func (f *fixture) invoke(method string, req, response proto.Message, options ...grpc.CallOption) error {
	return f.conn.Invoke(f.t.Context(), methodPath(method), req, response, options...)
}

func predictRequest(t testing.TB, model, signature string, in map[string]any) *pb.PredictRequest {
	req := &pb.PredictRequest{ModelSpec: &pb.ModelSpec{Name: model, SignatureName: signature}, Inputs: map[string][]byte{}}
	for name, value := range in {
		made, isTensor := value.(*tensor.Tensor)
		var err error
		if !isTensor {
			made, err = tensor.Of(value)
			require.NoError(t, err)
		}
		req.Inputs[name], err = tensor.MarshalProto(made)
		require.NoError(t, err)
	}
	return req
}

// metrics returns each series as "name value,value" with its labels' values in the
// order of their names. A histogram gives its sum.
func (f *fixture) metrics() map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	assert.NoError(f.t, registry.Register(f.Metrics()))
	families, err := registry.Gather()
	assert.NoError(f.t, err)
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			var labels []string
			for _, label := range m.Label {
				labels = append(labels, label.GetValue())
			}
			name := strings.TrimSpace(strings.TrimPrefix(family.GetName(), "tensorbridge_") + " " + strings.Join(labels, ","))
			all[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return all
}

func (f *fixture) awaitMetric(name string, want float64) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) { assert.Equal(t, want, f.metrics()[name], name) }, patience, tick)
}

// awaitStatus takes versions as in "2 AVAILABLE, 1 END", with "failed" after one that has an error.
func (f *fixture) awaitStatus(model, want string) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		var got []string
		for _, v := range f.Status(model) {
			if got = append(got, fmt.Sprint(v.Version, " ", v.State)); v.Err != nil {
				got[len(got)-1] += " failed"
			}
		}
		assert.Equal(t, want, strings.Join(got, ", "))
	}, patience, tick)
}

// addVersion copies a test model into a folder of versions, all at once.
func addVersion(t testing.TB, base string, number int, model string, extraFiles map[string]string) string {
	t.Helper()
	partial, dir := filepath.Join(base, "partial"), filepath.Join(base, strconv.Itoa(number))
	require.NoError(t, os.CopyFS(partial, os.DirFS(testModel(model).Dir)))
	for name, text := range extraFiles {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(partial, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(partial, name), []byte(text), 0o600))
	}
	require.NoError(t, os.Rename(partial, dir))
	return dir
}

func versionsOf(t testing.TB, model string, numbers ...int) string {
	base := t.TempDir()
	for _, number := range numbers {
		addVersion(t, base, number, model, nil)
	}
	return base
}

// answeredBy returns the version of a model of x/2 + 2 that answers a target.
func (f *fixture) answeredBy(target serving.Target) int64 {
	f.t.Helper()
	out, version, err := f.Predict(f.t.Context(), target, tf.Tensors{"x": tensor.Vector([]float32{4})})
	assert.NoError(f.t, err)
	assert.True(f.t, tensor.Equal(tensor.Vector([]float32{4}), out["y"]), out)
	return version
}
