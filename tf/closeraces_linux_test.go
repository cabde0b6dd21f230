package tf_test

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Both races need a run that is halfway through sending the value that ends its side
// branch. testdata/preload/hold_enqueue.c holds the sending thread there.

// holdEvents names the bytes that hold_enqueue.c sends.
var holdEvents = map[byte]string{'h': "thread held", 'f': "queue freed"}

// inProcessThatHoldsEnqueues is inOwnProcess with hold_enqueue.c preloaded.
func inProcessThatHoldsEnqueues(t *testing.T) bool {
	t.Helper()
	const setting = "HOLD_ENQUEUE_IN"
	if os.Getenv(setting) != "" {
		t.Cleanup(func() {
			if t.Failed() {
				os.Exit(1) // or TestMain would wait for a session that is stuck
			}
		})
		return true
	}
	library, err := tf.Library()
	require.NoError(t, err)
	if !exportsQueues(t, library.Path) {
		t.Skip("this build of TensorFlow hides its C++ functions, so none can be replaced; the official wheel shows them")
	}
	built := filepath.Join(t.TempDir(), "hold_enqueue.so")
	output, err := exec.Command("cc", "-shared", "-fPIC", "-o", built, "testdata/preload/hold_enqueue.c", "-ldl").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return inOwnProcess(t, "LD_PRELOAD="+built, setting+"="+library.Path)
}

func exportsQueues(t *testing.T, library string) bool {
	t.Helper()
	file, err := elf.Open(library)
	require.NoError(t, err)
	defer file.Close()
	names, err := file.Section(".dynstr").Data()
	require.NoError(t, err)
	return bytes.Contains(names, []byte("_ZN10tensorflow9QueueBase"))
}

// heldLoop is a run whose loop has ended, and whose thread is held as it sends that value.
type heldLoop struct {
	session  *tf.Session
	returned chan error
	thread   net.Conn // closing it lets the thread go on
}

func holdLoop(ctx context.Context, t *testing.T) *heldLoop {
	t.Helper()
	b := tf.NewBuilder()
	count := builtLoop(b, b.Placeholder("n", tensor.Int64, tensor.Shape{})).Name()
	session, err := tf.NewSession(builtGraph(t, b))
	require.NoError(t, err)
	fetchAs[int64](t, session, countTo(1), count) // a first run makes other enqueues too

	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprint("@hold-enqueue-", os.Getpid())})
	require.NoError(t, err)
	defer listener.Close() // so that no later enqueue is held
	require.NoError(t, listener.SetDeadline(time.Now().Add(patience)))
	h := &heldLoop{session: session, returned: make(chan error, 1)}
	go func() {
		// The side branch is waiting long before a loop of this length ends.
		_, err := session.Run(ctx, countTo(50_000), []string{count})
		h.returned <- err
	}()
	h.thread, err = listener.Accept()
	require.NoError(t, err)
	require.NoError(t, h.thread.SetDeadline(time.Now().Add(patience)))
	require.Equal(t, "thread held", h.nextEvent(t))
	return h
}

func (h *heldLoop) nextEvent(t *testing.T) string {
	t.Helper()
	var event [1]byte
	_, err := io.ReadFull(h.thread, event[:])
	require.NoError(t, err)
	return holdEvents[event[0]]
}

func (h *heldLoop) startClosing() <-chan error {
	closed := make(chan error, 1)
	go func() { closed <- h.session.Close() }()
	return closed
}

func TestCloseFreesNoQueueThatAThreadIsStillUsing(t *testing.T) {
	if !inProcessThatHoldsEnqueues(t) {
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	h := holdLoop(ctx, t)
	cancel() // the interrupt finishes the enqueue, so the run ends without the held thread
	<-h.returned
	requireNothingAbandoned(t)

	closed := h.startClosing()
	// Closing takes a few milliseconds, so a second with no event shows that it waits.
	require.NoError(t, h.thread.SetDeadline(time.Now().Add(time.Second)))
	_, err := h.thread.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded, "the queue was freed")
	require.Empty(t, closed)
	require.NoError(t, h.thread.Close())
	require.NoError(t, <-closed)
}

// If TF_CloseSession cancels the side branch now, it finishes the enqueue from
// inside that cancellation, and the enqueue waits for the cancellation to end.
func TestCloseEndsARunThatIsJustFinishing(t *testing.T) {
	if !inProcessThatHoldsEnqueues(t) {
		return
	}
	h := holdLoop(context.Background(), t) // with this context, the call lasts as long as its run
	closed := h.startClosing()
	select {
	case err := <-h.returned:
		require.True(t, err == nil || errors.Is(err, tf.ErrModelClosed), "the call failed: %v", err)
	case err := <-closed:
		require.Fail(t, "Close gave up on the run", "%v", err)
	}
	require.NoError(t, h.thread.Close())
	require.NoError(t, <-closed)
}
