package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

// server is the command in a process of its own.
type server struct {
	*exec.Cmd
	t           *testing.T
	stdout, log *bufio.Scanner
	grpc, rest  string // its addresses
}

func launch(t *testing.T, args ...string) *server {
	t.Helper()
	s := &server{t: t}
	var held []net.Listener // together, so that the two differ
	for flag, address := range map[string]*string{"--port=": &s.grpc, "--rest_api_port=": &s.rest} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		*address, held, args = l.Addr().String(), append(held, l), append(args, fmt.Sprint(flag, l.Addr().(*net.TCPAddr).Port))
	}
	for _, l := range held {
		require.NoError(t, l.Close())
	}
	s.Cmd = process(t, "", append([]string{"serve"}, args...)...)
	stdout, err := s.StdoutPipe()
	require.NoError(t, err)
	stderr, err := s.StderrPipe()
	require.NoError(t, err)
	s.stdout, s.log = bufio.NewScanner(stdout), bufio.NewScanner(stderr)
	require.NoError(t, s.Start())
	t.Cleanup(func() { _ = s.Wait() }) // the test's context has killed it
	return s
}

const listening = "Exporting HTTP/REST API"

// await reads the log up to a line that holds text.
func (s *server) await(text string) (log string) {
	s.t.Helper()
	for s.log.Scan() {
		if log += s.log.Text() + "\n"; strings.Contains(s.log.Text(), text) {
			return log
		}
	}
	require.FailNow(s.t, "the server ended without logging "+text, log)
	return log
}

func (s *server) ask(method, path, body string) (answer string, header http.Header) {
	req, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.rest+path, strings.NewReader(body))
	assert.NoError(s.t, err)
	resp, err := new(http.Transport).RoundTrip(req)
	if !assert.NoError(s.t, err) {
		return "", nil
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	assert.NoError(s.t, err)
	return resp.Status[:4] + string(text), resp.Header
}

func checkHealth(ctx context.Context, target string, with credentials.TransportCredentials) error {
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(with), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	return err
}

func TestThePrintedRequestCanBePasted(t *testing.T) {
	for want, args := range map[string][]string{
		`{"outputs":[[2.0]]}`: {models + "protocols", "--model_name", "it's a/b"},
		`{"outputs":[0.0]}`:   {models + "pool"}, // an image is too long to spell out
	} {
		s := launch(t, args...)
		s.await(listening)
		for range 2 {
			require.True(t, s.stdout.Scan())
		}
		// The test cannot count on curl, so a function takes its place and prints the body and the address.
		printed, err := exec.Command("sh", "-c", `curl() { if [ "$2" = @- ]; then cat; else printf %s "$2"; fi; printf '\n%s' "$3"; };`+s.stdout.Text()).Output()
		require.NoError(t, err)
		body, address, _ := strings.Cut(string(printed), "\nhttp")
		answer, _ := s.ask(http.MethodPost, strings.TrimPrefix(address, "://"+s.rest), body)
		assert.Equal(t, "200 "+want+"\n", answer)
		assert.Less(t, len(s.stdout.Text()), 300)
	}
}

func TestSIGTERMLetsARequestInFlightFinish(t *testing.T) {
	s := launch(t, models+"affine")
	s.await(listening)
	conn, err := net.Dial("tcp", s.rest)
	require.NoError(t, err)
	defer conn.Close()
	const body = `{"inputs": [4]}`
	_, err = fmt.Fprintf(conn, "POST /v1/models/affine:predict HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	require.NoError(t, err)
	_, err = conn.Read(make([]byte, 1)) // the handler is now reading
	require.NoError(t, err)
	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	s.await("draining")
	_, err = io.WriteString(conn, body)
	require.NoError(t, err)
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Contains(t, string(answer), `{"outputs":[4.0]}`)
	assert.NoError(t, s.Wait())
}

func TestTFServingsFlagsAndFilesTakeEffect(t *testing.T) {
	base := filepath.Join(t.TempDir(), "later")
	file := func(flag, text string) string { return "--" + flag + "=" + tempFile(t, flag, []byte(text)) }
	s := launch(t, "--model_name=m", "--model_base_path="+base, "--rest_api_num_threads=4", "--rest_api_enable_cors_support=true",
		"--prefer_tflite_model=false", "--saved_model_tags=serve", "--tensorflow_session_parallelism=2", "--enable_batching",
		"--grpc_channel_arguments=grpc.max_connection_age_ms=2000,grpc.lb_policy_name=grpclb",
		file("batching_parameters_file", "max_batch_size { value: 8 } allowed_batch_sizes: [4, 8] num_batch_threads { value: 8 }"),
		file("monitoring_config_file", `prometheus_config: { enable: true, path: "/metrics" }`),
		file("tensorflow_session_config_file", "allow_soft_placement: true gpu_options { allow_growth: true }"))
	log := s.await("waiting until every model")
	for _, ignored := range []string{"--rest_api_num_threads", "num_batch_threads", "grpc.lb_policy_name"} {
		assert.Regexp(t, "no effect.*"+ignored, log)
	}
	require.NoError(t, os.CopyFS(filepath.Join(base, "00000123"), os.DirFS(models+"affine")))
	s.await(listening)

	answer, _ := s.ask(http.MethodPost, "/v1/models/m/versions/123:predict", `{"instances": [4]}`)
	assert.Equal(t, "200 {\"predictions\":[4.0]}\n", answer)
	answer, header := s.ask(http.MethodOptions, "/v1/models/m:predict", "")
	assert.Equal(t, [2]string{"200 ", "*"}, [2]string{answer, header.Get("Access-Control-Allow-Origin")})
	answer, _ = s.ask(http.MethodGet, "/metrics", "")
	assert.Contains(t, answer, `tensorbridge_batch_rows_count{model="m"} 1`)
	assert.NoError(t, checkHealth(t.Context(), s.grpc, insecure.NewCredentials()))
}

func TestASocketPassesToTheNextServerWhenItsOwnHasGone(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	first := launch(t, models+"affine", "--grpc_socket_path", socket)
	first.await(listening)
	second := launch(t, models+"affine", "--grpc_socket_path", socket)
	second.await("waiting for the Unix socket")
	require.NoError(t, checkHealth(t.Context(), "unix:"+socket, insecure.NewCredentials()))
	require.NoError(t, first.Process.Kill()) // which leaves the file
	second.await("UNIX socket")
	assert.NoError(t, checkHealth(t.Context(), "unix:"+socket, insecure.NewCredentials()))
}

func TestGRPCIsServedOverTLSAndCanRequireAClientCertificate(t *testing.T) {
	source := httptest.NewTLSServer(nil) // for its certificate, which is for 127.0.0.1
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	config := fmt.Sprintf("server_key: %q\nserver_cert: %q\ncustom_ca: %[2]q\n",
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}))
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	for _, verify := range []bool{false, true} {
		s := launch(t, models+"affine", "--ssl_config_file", tempFile(t, "ssl", fmt.Append(nil, config, "client_verify: ", verify)))
		s.await(listening)
		err := checkHealth(t.Context(), s.grpc, credentials.NewTLS(&tls.Config{RootCAs: roots}))
		assert.Equal(t, verify, err != nil, err)
		assert.Error(t, checkHealth(t.Context(), s.grpc, insecure.NewCredentials()))
	}
}

// Each of these ends before it would open a port.
func TestServeRefusesWhatItCannotDoAndSaysWhy(t *testing.T) {
	bad, affine := tempFile(t, "bad", []byte("not a config")), models+"affine "
	for args, want := range map[string]string{
		"":                                    "takes a MODEL",
		affine + "--model_base_path=a":        "cannot be given with",
		"nowhere":                             "nowhere",
		t.TempDir():                           "neither a SavedModel nor numbered versions",
		models + "two_graphs":                 "--tags",
		"--model_base_path=ram://a":           "only local folders",
		"--model_config_file=" + bad:          "Invalid protobuf file: '" + bad + "': Error parsing text-format tensorflow.serving.ModelServerConfig",
		affine + "--prefer_tflite_model=true": "has no TensorFlow Lite",
		affine + "--platform_config_file=a":   "--platform_config_file is not supported",
		affine + "--port=0 --rest_api_port=0": "nothing to listen on",
		affine + "--port=8501":                "must differ",
		affine + "--max_request_bytes=-1":     "invalid limits",
		affine + "--ssl_config_file=" + bad:   "want server_key",
		affine + "--grpc_socket_path=" + bad:  "not a socket",
		affine + "--grpc_channel_arguments=a": "KEY=NUMBER",

		affine + "--batching_parameters_file=" + bad:                                                         "needs --enable_batching",
		affine + "--tensorflow_session_config_file=" + bad:                                                   "only the fields for",
		"--file_system_poll_wait_seconds=0 --model_base_path=" + t.TempDir():                                 "no version is available",
		"--max_num_load_retries=1 --load_retry_interval_micros=1 --model_base_path=" + models + "two_graphs": "no version is available",
	} {
		r := invoke("", append([]string{"serve"}, strings.Fields(args)...)...)
		assert.NotZero(t, r.code, args)
		assert.Contains(t, r.stderr, want, args)
	}
}

func TestServeListensOnLoopbackAndEachOfItsFlagsIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/server.md")
	require.NoError(t, err)
	flags := new(app).serveCommand().Flags()
	assert.Equal(t, "127.0.0.1", flags.Lookup("host").DefValue)
	flags.VisitAll(func(flag *pflag.Flag) {
		assert.True(t, strings.Contains(string(manual), "`--"+flag.Name+"`"), flag.Name)
	})
}
