//go:build python

package tf_test

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

const (
	clusterRole  = "TENSORBRIDGE_TEST_CLUSTER_ROLE"
	firstWorker  = "grpc://127.0.0.1:2222"
	secondWorker = "grpc://127.0.0.1:2223"
	firstTask    = "/job:worker/task:0"
	secondTask   = "/job:worker/task:1"

	shortTimeout = 2 * time.Second
	// notAHang is far above every bound that these tests set, and below the default one.
	notAHang = 15 * time.Second
)

// TestCluster runs itself again in a network namespace of its own, because
// TensorFlow's servers listen on every interface that they can see.
func TestCluster(t *testing.T) {
	switch os.Getenv(clusterRole) {
	case "":
		runClusterRole(t, "main", &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
			Pdeathsig:   syscall.SIGKILL,
		})
	case "client":
		requireOnlyLoopback(t)
		s := sessionOn(t, weightGraph(t, secondTask, 0), tf.WithTarget(secondWorker), tf.WithClusterVariables("team"))
		runTargets(t, s, "step")
	default:
		requireOnlyLoopback(t)
		first, second := startClusterWorkers(t)
		t.Run("tensors and maps cross between workers", testValuesCrossWorkers)
		t.Run("variables are private unless asked for", testRemoteVariablesArePrivate)
		t.Run("cluster variables are shared between processes", testClusterVariables)
		t.Run("a model runs on a worker", testRemoteModel)
		t.Run("cancelling stops a loop", testRemoteLoopStops)
		t.Run("a silent worker holds up only its own calls", func(t *testing.T) { testSilentWorker(t, second) })
		t.Run("a silent target hangs nothing", func(t *testing.T) { testSilentTarget(t, first) })
		t.Run("a dead worker is an error", func(t *testing.T) { testDeadWorker(t, second) })
	}
}

func runClusterRole(t *testing.T, role string, attr *syscall.SysProcAttr) {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.run=^TestCluster$", "-test.v", "-test.timeout=3m")
	cmd.SysProcAttr = attr
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.Contains(strings.ToLower(setting), "_proxy=") // gRPC would use it
	}), clusterRole+"="+role)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)
}

// requireOnlyLoopback also brings it up, as a new namespace needs.
func requireOnlyLoopback(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, found := range interfaces {
		require.True(t, found.Flags&net.FlagLoopback != 0 || found.Flags&net.FlagUp == 0, "%s is up", found.Name)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	require.NoError(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	request.SetUint16(unix.IFF_UP)
	require.NoError(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

func startClusterWorkers(t *testing.T) (first, second *os.Process) {
	t.Helper()
	var workers [2]*os.Process
	var outputs [2]*bufio.Reader
	for task := range workers {
		cmd := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), filepath.Join("..", "scripts", "cluster_worker.py"), fmt.Sprint(task))
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		input, err := cmd.StdinPipe()
		require.NoError(t, err)
		output, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start(), "TENSORBRIDGE_PYTHON must name a Python with TensorFlow")
		t.Cleanup(func() { _, _, _ = input.Close(), cmd.Process.Kill(), cmd.Wait() })
		workers[task], outputs[task] = cmd.Process, bufio.NewReader(output)
	}
	for _, output := range outputs {
		line, err := output.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, "ready\n", line)
	}
	return workers[0], workers[1]
}

func testValuesCrossWorkers(t *testing.T) {
	b := tf.NewBuilder()
	first, second := b.Device(firstTask), b.Device(secondTask)
	given := first.Placeholder("map", tensor.Variant, tensor.Shape{})
	x := first.Op("TensorMapLookup", tf.Attrs{"value_dtype": tensor.Float32}, given, "x")
	grown := first.Op("TensorMapInsert", nil, given, "negated", first.Op("Neg", nil, x))
	result := second.Op("TensorMapInsert", nil, grown, "squared", second.Op("Square", nil, x))
	s := sessionOn(t, builtGraph(t, b), tf.WithTarget(firstWorker))

	m := tensormap.New()
	require.NoError(t, m.Set("x", tensor.Vector([]float32{2, 3})))
	encoded, err := variant.Encode(m)
	require.NoError(t, err)
	out, err := s.Run(context.Background(), tf.Tensors{"map": encoded}, []string{result.Name()})
	require.NoError(t, err)
	require.NoError(t, variant.Decode(out[result.Name()], m))
	for key, want := range map[string][]float32{"x": {2, 3}, "negated": {-2, -3}, "squared": {4, 9}} {
		value, ok := m.Get(key)
		require.True(t, ok, key)
		require.Equal(t, want, values[float32](t, value))
	}

	_, err = tf.NewSession(weightGraph(t, "/job:worker/task:2", 0), tf.WithTarget(firstWorker))
	require.ErrorContains(t, err, "task:2")
}

func testRemoteVariablesArePrivate(t *testing.T) {
	ctx, g := context.Background(), weightGraph(t, secondTask, 5)
	c := graphContext(t, tf.WithTarget(firstWorker))
	runTargets(t, joined(t, c, "train", g), "init")
	require.Equal(t, []int64{5}, fetchAs[int64](t, joined(t, c, "serve", weightGraph(t, "", 0)), nil, "y"))
	_, err := c.Add("bad", weightGraph(t, "/job:nowhere", 0))
	require.Error(t, err)

	other := graphContext(t, tf.WithTarget(firstWorker))
	joined(t, other, "train", g)
	_, err = other.Variable(ctx, "w")
	require.ErrorContains(t, err, "uninitialized")
	_, err = sessionOn(t, g, tf.WithTarget(firstWorker)).Run(ctx, nil, []string{"y"})
	require.ErrorContains(t, err, "FailedPrecondition")

	prefix := filepath.Join(t.TempDir(), "remote")
	require.NoError(t, c.Save(ctx, prefix))
	require.NoError(t, other.Restore(ctx, prefix))
	require.Equal(t, []int64{5}, variableAs[int64](t, other, "w"))
}

func testClusterVariables(t *testing.T) {
	ctx, g := context.Background(), weightGraph(t, secondTask, 5)
	team := func() *tf.GraphContext {
		return graphContext(t, tf.WithTarget(firstWorker), tf.WithClusterVariables("team"))
	}
	c := team()
	runTargets(t, joined(t, c, "g", g), "init")
	runTargets(t, joined(t, c, "defaults", pythonGraph(t, "default_names")), "init")
	require.NoError(t, c.Close())
	runClusterRole(t, "client", &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL})

	c = team()
	_, err := c.Add("g", weightGraph(t, secondTask, []int64{1, 2}))
	require.ErrorContains(t, err, `variable "w" is int64[2], but the value is int64[]`)
	joined(t, c, "g", g)
	joined(t, c, "defaults", pythonGraph(t, "default_names"))
	require.Equal(t, []int64{10}, variableAs[int64](t, c, "w"))
	require.Equal(t, []float32{3}, variableAs[float32](t, c, "named"))
	_, err = c.Variable(ctx, "defaults:Variable")
	require.ErrorContains(t, err, "uninitialized")

	stranger := sessionOn(t, g, tf.WithTarget(firstWorker), tf.WithClusterVariables("strangers"))
	_, err = stranger.Run(ctx, nil, []string{"y"})
	require.ErrorContains(t, err, "FailedPrecondition")
}

func testRemoteModel(t *testing.T) {
	ctx, prefix := context.Background(), filepath.Join(t.TempDir(), "mlp")
	m, other := load(t, "mlp", tf.WithTarget(firstWorker)), load(t, "mlp", tf.WithTarget(firstWorker))
	flattenMLP(t, m)
	require.Equal(t, float32(0.5), scoreMLP(t, m)[0])
	require.InDeltaSlice(t, pythonAnswer(t, "mlp"), scoreMLP(t, other), 1e-5)
	require.NoError(t, m.Save(ctx, prefix))
	require.NoError(t, other.Restore(ctx, prefix))
	require.Equal(t, float32(0.5), scoreMLP(t, other)[0])
}

func requireNoAbandonedRuns(t *testing.T) {
	t.Helper()
	require.Eventually(t, func() bool { return tf.ReadStats().AbandonedRuns == 0 }, notAHang, time.Millisecond)
}

func testRemoteLoopStops(t *testing.T) {
	b := tf.NewBuilder()
	count := builtLoop(b.Device(secondTask), b.Placeholder("n", tensor.Int64, tensor.Shape{})).Name()
	s := sessionOn(t, builtGraph(t, b), tf.WithTarget(firstWorker), tf.WithTargetTimeout(time.Hour))
	for range 3 {
		require.Equal(t, []int64{7}, fetchAs[int64](t, s, tf.Tensors{"n": tensor.Scalar[int64](7)}, count))
		ctx, cancel := context.WithCancel(context.Background())
		time.AfterFunc(100*time.Millisecond, cancel)
		_, err := s.Run(ctx, tf.Tensors{"n": tensor.Scalar[int64](math.MaxInt64)}, []string{count})
		require.ErrorIs(t, err, context.Canceled)
		requireNoAbandonedRuns(t)
	}
}

// silence stops a process without closing its connections, as a broken network does.
func silence(t *testing.T, p *os.Process) (resume func()) {
	t.Helper()
	require.NoError(t, p.Signal(syscall.SIGSTOP))
	var stopped unix.Siginfo
	require.NoError(t, unix.Waitid(unix.P_PID, p.Pid, &stopped, unix.WSTOPPED, nil))
	resume = func() { require.NoError(t, p.Signal(syscall.SIGCONT)) }
	t.Cleanup(resume)
	return resume
}

// requireAllFail runs the attempts at once.
func requireAllFail(t *testing.T, attempts map[string]func() error) {
	t.Helper()
	var all sync.WaitGroup
	for name, attempt := range attempts {
		all.Go(func() {
			start := time.Now()
			err := attempt()
			assert.Error(t, err, name)
			assert.Less(t, time.Since(start), notAHang, name)
			t.Logf("%s, after %v: %.200v", name, time.Since(start), err)
		})
	}
	all.Wait()
}

func waysToConnect(g *tf.Graph, target string) map[string]func() error {
	opts := []tf.Option{tf.WithTarget(target), tf.WithTargetTimeout(shortTimeout)}
	return map[string]func() error{
		"session": func() error { _, err := tf.NewSession(g, opts...); return err },
		"context": func() error { _, err := tf.NewGraphContext(opts...); return err },
		"model":   func() error { _, err := tf.LoadSavedModel(modelDir("affine"), opts...); return err },
	}
}

func runWithin(timeout time.Duration, s *tf.Session, fetch string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := s.Run(ctx, nil, []string{fetch})
	return err
}

func testSilentWorker(t *testing.T, worker *os.Process) {
	b := tf.NewBuilder()
	near, far := b.Device(firstTask).Variable("near", 1).Name(), b.Device(secondTask).Variable("far", 2).Name()
	b.Named("init").InitVariables()
	g := builtGraph(t, b)
	s := sessionOn(t, g, tf.WithTarget(firstWorker), tf.WithTargetTimeout(shortTimeout))
	runTargets(t, s, "init")
	fetchAs[int64](t, s, nil, far)

	resume := silence(t, worker)
	for range 20 { // more than a lane holds
		ctx, cancel := context.WithCancel(context.Background())
		time.AfterFunc(5*time.Millisecond, cancel)
		_, err := s.Run(ctx, nil, []string{far})
		require.ErrorIs(t, err, context.Canceled)
	}
	require.Equal(t, []int64{1}, fetchAs[int64](t, s, nil, near))
	attempts := waysToConnect(g, firstWorker)
	attempts["no deadline"] = func() error { _, err := s.Run(context.Background(), nil, []string{far}); return err }
	requireAllFail(t, attempts)
	require.ErrorIs(t, runWithin(100*time.Millisecond, s, far), context.DeadlineExceeded)
	requireNoAbandonedRuns(t)

	resume()
	require.Equal(t, []int64{2}, fetchAs[int64](t, s, nil, far))
}

func testSilentTarget(t *testing.T, target *os.Process) {
	g, opts := weightGraph(t, "", 1), []tf.Option{tf.WithTarget(firstWorker), tf.WithTargetTimeout(shortTimeout)}
	c := graphContext(t, opts...)
	s := joined(t, c, "g", g)
	runTargets(t, s, "init")
	m := load(t, "affine", opts...)
	b := tf.NewBuilder()
	count := builtLoop(b, b.Const(3))
	fetches := []string{count.Name(), b.Op("Neg", nil, count).Name(), b.Op("Abs", nil, count).Name()}
	looping := sessionOn(t, builtGraph(t, b), opts...)
	closing, err := tf.NewSession(g, tf.WithTarget(firstWorker))
	require.NoError(t, err)

	resume := silence(t, target)
	attempts := waysToConnect(g, firstWorker)
	attempts["add"] = func() error { _, err := c.Add("late", g); return err }
	attempts["close"] = closing.Close
	attempts["variable"] = func() error { _, err := m.Variable(context.Background(), "Variable"); return err }
	attempts["extend"] = func() (err error) {
		// The first run of a loop adds nodes, which holds up the next ones.
		for _, fetch := range fetches {
			start := time.Now()
			err = runWithin(50*time.Millisecond, looping, fetch)
			assert.Less(t, time.Since(start), shortTimeout/2)
		}
		return err
	}
	attempts["deadline"] = func() error {
		err := runWithin(100*time.Millisecond, s, "y")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		return err
	}
	requireAllFail(t, attempts)

	resume()
	require.Equal(t, []int64{1}, variableAs[int64](t, c, "w"))
	require.Len(t, variableAs[float32](t, m, "Variable"), 1)
	require.NoError(t, closing.Close())
}

func testDeadWorker(t *testing.T, worker *os.Process) {
	g, timeout := weightGraph(t, secondTask, 1), tf.WithTargetTimeout(shortTimeout)
	var sessions []*tf.Session
	for _, target := range []string{firstWorker, secondWorker} {
		s, err := tf.NewSession(g, tf.WithTarget(target), timeout)
		require.NoError(t, err)
		runTargets(t, s, "init")
		sessions = append(sessions, s)
	}
	require.NoError(t, worker.Kill())
	var exited unix.Siginfo
	require.NoError(t, unix.Waitid(unix.P_PID, worker.Pid, &exited, unix.WEXITED|unix.WNOWAIT, nil))

	attempts := waysToConnect(g, secondWorker)
	for i, s := range sessions {
		attempts[fmt.Sprint("run ", i)] = func() error {
			defer s.Close()
			return runWithin(shortTimeout/2, s, "y")
		}
	}
	requireAllFail(t, attempts)
}
