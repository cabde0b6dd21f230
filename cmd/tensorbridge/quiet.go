package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// stopSignals are the ones by which a user or a service manager ends a command.
var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

// catchStopSignals leaves alone the signals that nohup or a shell has set to be ignored.
func catchStopSignals() chan os.Signal {
	caught := make(chan os.Signal, 1)
	for _, s := range stopSignals {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	return caught
}

// runQuietly runs the command again as a child, and shows what it wrote on
// stderr only if it fails. TensorFlow writes straight to the descriptor and may
// abort at any time, so only another process can be sure to pass its last words on.
func (a *app) runQuietly() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"--" + childFlag}
	if terminal, ok := a.terminal.(*os.File); ok {
		// The child inherits the copy. ExtraFiles would hide a descriptor 3 of the user's.
		descriptor, err := syscall.Dup(int(terminal.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = syscall.Close(descriptor) }()
		args = append(args, fmt.Sprintf("--%s=%d", terminalFlag, descriptor))
	}
	var held tail
	child := exec.Command(self, append(args, a.args...)...)
	child.Stdin, child.Stdout, child.Stderr = a.stdin, a.stdout, &held
	child.SysProcAttr = dieWithParent()
	runtime.LockOSThread() // the parent, to the kernel, is the thread that started the child
	defer runtime.UnlockOSThread()

	caught := catchStopSignals()
	defer signal.Stop(caught)
	if err := child.Start(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- child.Wait() }()
	for {
		select {
		case s := <-caught:
			_ = child.Process.Signal(s) // fails only if the child has ended
		case err := <-done:
			return a.relay(err, string(held.text))
		}
	}
}

// relay turns the child's end into this process's.
func (a *app) relay(err error, log string) error {
	exit, failed := errors.AsType[*exec.ExitError](err)
	if !failed {
		return err
	}
	status := exit.Sys().(syscall.WaitStatus)
	if s := status.Signal(); s == syscall.SIGPIPE || slices.Contains(stopSignals, os.Signal(s)) {
		return &exitError{code: exitSignal + int(s)}
	}
	if status.ExitStatus() > exitSignal { // the child caught the signal, to tidy up
		return &exitError{code: status.ExitStatus()}
	}
	// TensorFlow's log has no bearing on a slip of the user's, and would bury the message.
	if code := status.ExitStatus(); code == exitUsage || code == exitBadInput {
		log = log[max(strings.Index("\n"+log, "\n"+errorPrefix), 0):]
	}
	_, _ = io.WriteString(a.stderr, printableLines(log))
	if status.Signaled() {
		return &exitError{exitSignal + int(status.Signal()), fmt.Errorf("ended by a signal: %v", status.Signal())}
	}
	// Go's runtime ends a crash with code 2, which here means a wrong command line.
	if status.ExitStatus() == exitUsage && !strings.HasPrefix(log, errorPrefix) {
		return &exitError{exitFailure, errors.New("the process crashed: its log is above")}
	}
	return &exitError{code: status.ExitStatus()}
}

// tail keeps the end of what is written to it, since a model can log without limit.
type tail struct{ text []byte }

const tailBytes = 1 << 20

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > 2*tailBytes {
		t.text = append([]byte("[earlier lines dropped]\n"), t.text[len(t.text)-tailBytes:]...)
	}
	return len(p), nil
}
