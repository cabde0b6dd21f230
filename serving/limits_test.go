package serving_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tf"
)

func limited(l serving.Limits) serving.Config { return serving.Config{Limits: l} }

// repeated is a request for n floats, of which it spells out one.
func repeated(n int64) *pb.PredictRequest {
	shape := protowire.AppendBytes([]byte("\x08\x01\x12"), wire.AppendShape(nil, []int64{n}))
	return &pb.PredictRequest{ModelSpec: &pb.ModelSpec{Name: "affine"}, Inputs: map[string][]byte{"x": append(shape, "\x2d\x00\x00\x80\x40"...)}}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestARequestPastTheSizeLimitIsRefused(t *testing.T) {
	const limit = 1 << 16
	f := start(t, limited(serving.Limits{RequestBytes: limit}), testModel("affine"))
	padded := func(size int) string { return fmt.Sprintf("%*s", size, `{"inputs": [1]}`) }
	for size, want := range map[int]int{limit: http.StatusOK, limit + 1: http.StatusRequestEntityTooLarge} {
		code, _ := f.ask("affine:predict", padded(size))
		assert.Equal(t, want, code)
		code, _ = f.send(f.request(t.Context(), http.MethodPost, "affine:predict", io.MultiReader(strings.NewReader(padded(size)))))
		assert.Equal(t, want, code, "with no length given")
	}
	large := predictRequest(t, "affine", "", map[string]any{"x": make([]float32, limit)})
	assert.Equal(t, codes.ResourceExhausted, status.Code(f.invoke("Predict", large, new(emptypb.Empty))))
}

func TestARequestThatWouldDecodePastTheLimitIsRefusedBeforeItDoes(t *testing.T) {
	f := start(t, limited(serving.Limits{RequestBytes: 4 << 20, BytesInFlight: 16 << 20}), testModel("affine"), testModel("protocols"))
	require.NoError(t, f.invoke("Predict", repeated(1e6), new(emptypb.Empty)))
	shared := &pb.ExampleList{Examples: make([][]byte, 1e4), Context: make([]byte, 1e5)}
	for method, req := range map[string]proto.Message{
		"Predict":        repeated(1 << 28),
		"Regress":        &pb.ExamplesRequest{ModelSpec: &pb.ModelSpec{Name: "protocols"}, Input: &pb.Input{Kind: &pb.Input_ExampleListWithContext{ExampleListWithContext: shared}}},
		"MultiInference": raw(bytes.Repeat([]byte("\x0a\x02\x0a\x00"), 1<<20)), // tasks, each with a ModelSpec
	} {
		assert.Less(t, allocatedBy(func() {
			assert.Equal(t, codes.InvalidArgument, status.Code(f.invoke(method, req, new(emptypb.Empty))), method)
		}), uint64(48<<20), method)
	}
	code, answer := f.ask("affine:predict", `{"inputs": [`+strings.Repeat("0,", 1<<20)+`0]}`)
	assert.Equal(t, http.StatusBadRequest, code)
	assert.Contains(t, answer, "decodes to more than")
	f.awaitMetric("request_bytes_in_flight", 0)
}

func TestVariantsNestedTooDeepAreRefused(t *testing.T) {
	var nested []byte
	for range 200 {
		nested = protowire.AppendBytes([]byte("\x08\x15\x7a"), protowire.AppendBytes([]byte("\x1a"), nested))
	}
	req := predictRequest(t, "maps", "", map[string]any{"key": ""})
	req.Inputs["m"] = nested
	got := status.Convert(start(t, serving.Config{}, testModel("maps")).invoke("Predict", req, new(emptypb.Empty)))
	assert.Equal(t, codes.InvalidArgument, got.Code())
	assert.Contains(t, got.Message(), "nest more than 49")
}

func TestRequestsPastTheCapAreRefusedAndAClientThatLeavesCancelsItsCall(t *testing.T) {
	f := start(t, limited(serving.Limits{Requests: 2}), loops(t))
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go f.send(f.request(ctx, http.MethodPost, "loops:predict", strings.NewReader(endless)))
	forever := predictRequest(t, "loops", "endless_on_zero", map[string]any{"n": int64(0)})
	go func() { _ = f.conn.Invoke(ctx, methodPath("Predict"), forever, new(emptypb.Empty)) }()
	f.awaitMetric("requests_in_flight", 2)

	code, _ := f.ask("loops:predict", endless)
	assert.Equal(t, http.StatusServiceUnavailable, code)
	assert.Equal(t, codes.Unavailable, status.Code(f.invoke("Predict", forever, new(emptypb.Empty))))
	code, _ = f.ask("loops", "")
	assert.Equal(t, http.StatusOK, code, "a probe still gets the status")

	leave()
	f.awaitMetric("requests_total CANCELLED,predict,loops,rest", 1)
	f.awaitMetric("requests_total CANCELLED,predict,loops,grpc", 1)
	require.Eventually(t, func() bool { return tf.ReadStats().AbandonedRuns == 0 }, patience, tick)
	f.awaitMetric("requests_in_flight", 0)
}

// stall sends the start of a request, and no more.
func (f *fixture) stall(claimed, sent int) net.Conn {
	conn, err := net.Dial("tcp", f.http.Listener.Addr().String())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /v1/models/affine:predict HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", claimed, strings.Repeat(" ", sent))
	require.NoError(f.t, err)
	return conn
}

func TestSlowSendersHoldOnlyWhatTheySentAndKeepOutOnlyLargeRequests(t *testing.T) {
	f := start(t, limited(serving.Limits{Requests: 1, RequestBytes: 8 << 20, BytesInFlight: 12 << 20, Transfer: patience}), testModel("affine"))
	for range 20 {
		f.stall(8<<20, 1)
	}
	hog := f.stall(8<<20, 7<<20)
	require.Eventually(t, func() bool { return f.metrics()["request_bytes_in_flight"] > 8<<20 }, patience, tick)
	large := `{"inputs": [1]}` + strings.Repeat(" ", 3<<20)
	recorder := httptest.NewRecorder() // a real client might see the connection close before the answer
	f.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/v1/models/affine:predict", strings.NewReader(large)))
	assert.Equal(t, http.StatusServiceUnavailable, recorder.Code)
	code, _ := f.ask("affine:predict", `{"inputs": [1]}`)
	assert.Equal(t, http.StatusOK, code)

	require.NoError(t, hog.Close())
	require.Eventually(t, func() bool { return f.metrics()["request_bytes_in_flight"] < 1<<20 }, patience, tick)
	code, _ = f.ask("affine:predict", large)
	assert.Equal(t, http.StatusOK, code)
}

// startImpatient gives a client little time for a request, but not for its handshake.
func startImpatient(t *testing.T, transfer time.Duration) *fixture {
	return startWith(t, limited(serving.Limits{Transfer: transfer}), []grpc.ServerOption{grpc.ConnectionTimeout(patience)}, testModel("affine"))
}

func TestASlowSenderIsDropped(t *testing.T) {
	f := startImpatient(t, 100*time.Millisecond)
	require.EventuallyWithT(t, func(t *assert.CollectT) { // a busy server may miss its own time to write the answer
		answer, _ := io.ReadAll(f.stall(100, 1))
		assert.Contains(t, string(answer), "408 Request Timeout")
	}, patience, tick)

	for _, method := range []string{methodPath("Predict"), healthpb.Health_Check_FullMethodName, healthpb.Health_Watch_FullMethodName} {
		stream, err := f.conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, method)
		require.NoError(t, err)
		assert.Equal(t, codes.Canceled, status.Code(stream.RecvMsg(new(emptypb.Empty))), method)
	}
}

func TestWatchesOfUnknownServicesKeepNoNames(t *testing.T) {
	f, before := start(t, serving.Config{}, testModel("affine")), liveHeap()
	for i := range 16 {
		watch, err := healthpb.NewHealthClient(f.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{Service: fmt.Sprint(i, strings.Repeat("n", 1<<20))})
		require.NoError(t, err)
		got, err := watch.Recv()
		require.NoError(t, err)
		assert.Equal(t, healthpb.HealthCheckResponse_SERVICE_UNKNOWN, got.Status)
	}
	assert.Less(t, liveHeap()-before, int64(8<<20))
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// askUnread asks for 1 MiB, far more than the client's window, and waits for the answer to start.
func askUnread(ctx context.Context, conn *grpc.ClientConn) (grpc.ClientStream, error) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, methodPath("Predict"))
	if err != nil {
		return nil, err
	}
	if err := stream.SendMsg(repeated(1 << 18)); err != nil {
		return nil, err
	}
	_, err = stream.Header()
	return stream, err
}

func (f *fixture) narrowConn() *grpc.ClientConn {
	conn, err := grpc.NewClient(f.conn.Target(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(1<<16))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestUnreadGRPCAnswersCountUntilTheyAreReadOrDropped(t *testing.T) {
	f := start(t, limited(serving.Limits{BytesInFlight: 4 << 20, Transfer: time.Hour}), testModel("affine"))
	conn := f.narrowConn()
	cancelled, cancel := context.WithCancel(t.Context())
	defer cancel()
	awaitHeld := func(mebibytes int) {
		t.Helper()
		require.Eventually(t, func() bool { return int(f.metrics()["request_bytes_in_flight"])>>20 == mebibytes }, patience, tick)
	}
	var last grpc.ClientStream
	for i, ctx := range []context.Context{cancelled, t.Context(), t.Context()} {
		var err error
		last, err = askUnread(ctx, conn)
		require.NoError(t, err)
		awaitHeld(i + 1)
	}
	assert.Equal(t, codes.Unavailable, status.Code(f.invoke("Predict", repeated(1<<18), new(emptypb.Empty))))
	require.NoError(t, last.RecvMsg(new(emptypb.Empty)))
	awaitHeld(2)
	cancel()
	awaitHeld(1)
	require.NoError(t, conn.Close())
	f.awaitMetric("request_bytes_in_flight", 0)
}

func TestASlowGRPCReaderIsDropped(t *testing.T) {
	f := startImpatient(t, 200*time.Millisecond)
	conn := f.narrowConn()
	require.Eventually(t, func() bool { // on a busy machine it may be dropped as a slow sender
		_, _ = askUnread(t.Context(), conn)
		return f.metrics()["requests_total OK,predict,affine,grpc"] > 0
	}, patience, tick)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	assert.True(t, conn.WaitForStateChange(ctx, connectivity.Ready))
	f.awaitMetric("request_bytes_in_flight", 0)
}

func TestASlowReaderIsDropped(t *testing.T) {
	f := start(t, limited(serving.Limits{Transfer: 500 * time.Millisecond}), testModel("affine"))
	body := `{"inputs": [` + strings.Repeat("1e20,", 1<<20) + `0]}` // the answer is more than the sockets hold
	conn := f.stall(len(body), 0)
	require.NoError(t, conn.(*net.TCPConn).SetReadBuffer(4096))
	_, _ = io.WriteString(conn, body) // on a busy machine it may be dropped as a slow sender
	require.Eventually(t, func() bool {
		metrics := f.metrics()
		return metrics["request_duration_seconds predict,affine,rest"] > 0 && metrics["request_bytes_in_flight"] == 0
	}, patience, tick)
}

// startUpload sends a gRPC message that claims 1 MiB, up to its last byte.
func startUpload(t *testing.T, f *fixture) <-chan string {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	body, upload := io.Pipe()
	t.Cleanup(func() { _ = upload.Close() })
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+f.conn.Target()+methodPath("Predict"), body)
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/grpc")
	ended := make(chan string, 1)
	go func() {
		if resp, err := transport.RoundTrip(req); err == nil {
			ended <- resp.Header.Get("Grpc-Status")
			_ = resp.Body.Close()
		}
	}()
	_, err = upload.Write(append([]byte{0, 0, 0x10, 0, 0}, make([]byte, 1<<20-1)...))
	require.NoError(t, err)
	return ended
}

func TestTheOldestUnfinishedGRPCMessageGoesWhenTheyOutgrowTheLimit(t *testing.T) {
	f := start(t, limited(serving.Limits{BytesInFlight: 3<<20 + 1<<19, Transfer: time.Hour}), testModel("affine"))
	oldest := startUpload(t, f)
	whole := predictRequest(t, "affine", "", map[string]any{"x": make([]float32, 1<<16)})
	for range 30 {
		require.NoError(t, f.invoke("Predict", whole, new(emptypb.Empty)))
	}
	require.Empty(t, oldest, "messages that finish do not count")
	for range 3 {
		startUpload(t, f)
	}
	assert.Equal(t, "1", <-oldest) // CANCELLED
	assert.NoError(t, f.invoke("Predict", whole, new(emptypb.Empty)))
}

func TestAGzippedGRPCMessageIsReadUpToTheLimit(t *testing.T) {
	f := start(t, limited(serving.Limits{RequestBytes: 1 << 16}), testModel("affine"))
	conn, err := grpc.NewClient(f.conn.Target(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithCompressor(grpc.NewGZIPCompressor())) //nolint:staticcheck // what replaces it would register gzip for the server too
	require.NoError(t, err)
	defer conn.Close()
	for n, want := range map[int]codes.Code{100: codes.OK, 1 << 20: codes.ResourceExhausted} {
		req := predictRequest(t, "affine", "", map[string]any{"x": make([]float32, n)})
		assert.Equal(t, want, status.Code(conn.Invoke(t.Context(), methodPath("Predict"), req, new(emptypb.Empty))))
	}
}
