package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// onTerminal returns what a command shows on a new terminal, which is its stderr and perhaps its stdout.
func onTerminal(t *testing.T, stdoutToo bool, args ...string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	cmd := process(t, "", args...)
	if cmd.Stderr = terminal; stdoutToo {
		cmd.Stdout = terminal
	}
	require.NoError(t, cmd.Start())
	require.NoError(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // it ends with EIO
	require.NoError(t, cmd.Wait(), "%s", shown)
	return string(shown)
}

func TestATerminalGetsABarOrElseRowsThatCannotControlIt(t *testing.T) {
	args := []string{"score", model, tempFile(t, "in.csv", []byte("x\n\x1b[2J\n")), "-s", "lengths", "-k", "x"}
	bar := onTerminal(t, false, args...)
	assert.Contains(t, bar, "0% |")
	assert.True(t, strings.HasSuffix(bar, " \r"), "%q is not cleared", bar)
	assert.Equal(t, "x,y\r\n\\x1b[2J,4\r\n", onTerminal(t, true, args...))
}
