package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const pythonVariable = "TENSORBRIDGE_PYTHON"

var errNoPython = errors.New("set " + pythonVariable + " to a Python that has TensorFlow")

func pythonCommand(args ...string) *exec.Cmd {
	if os.Getenv(pythonVariable) == "" {
		panic(errNoPython)
	}
	return exec.Command(os.Getenv(pythonVariable), args...)
}

// output runs a command and returns what it printed.
func output(cmd *exec.Cmd) []byte {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		panic(fmt.Errorf("%s: %w\n%s", cmd, err, &complaints))
	}
	return printed
}

// generatedModels returns the folder of make_models.py's models, running it if need be.
func generatedModels(s *fixture) string {
	script := s.path("bench", "make_models.py")
	version := sha256.Sum256(must(os.ReadFile(script)))
	dir := filepath.Join(must(os.UserCacheDir()), "tensorbridge", fmt.Sprintf("bench-models-%x", version[:4]))
	partial := fmt.Sprintf("%s.%d", dir, os.Getpid())
	generate := pythonCommand(script, partial)
	if _, err := os.Stat(dir); err != nil {
		defer os.RemoveAll(partial)
		fmt.Fprintln(os.Stderr, "making models in", dir)
		output(generate)
		check(os.Rename(partial, dir))
	}
	return dir
}

// interpreter is peer.py, which is started once because importing TensorFlow is slow.
var interpreter struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

func askPython(s *fixture, request map[string]any) (seconds float64) {
	if interpreter.cmd == nil {
		cmd := pythonCommand(s.path("bench", "peer.py"))
		interpreter.replies = json.NewDecoder(must(cmd.StdoutPipe()))
		interpreter.cmd, interpreter.requests = cmd, serving(cmd)
	}
	check(json.NewEncoder(interpreter.requests).Encode(request))
	if err := interpreter.replies.Decode(&seconds); err != nil {
		stopPython()
		panic(fmt.Errorf("peer.py failed on %v: %w", request, err))
	}
	return seconds
}

func stopPython() {
	if interpreter.cmd != nil {
		interpreter.requests.Close()
		_ = interpreter.cmd.Wait() // it has printed any failure
		interpreter.cmd = nil
	}
}

// A script is a job in Python. Its code sees np, tf, and a file's name as path.
type script struct {
	setup, job string
	answer     string // an expression, if not the job itself
}

// on makes a contender of the script. Those of one row must have the same setup.
func (p script) on(s *fixture, path string) contender {
	askPython(s, map[string]any{"setup": p.setup, "path": path})
	if p.answer == "" {
		p.answer = p.job
	}
	return contender{
		name: python,
		batch: func(n int) time.Duration {
			return time.Duration(askPython(s, map[string]any{"time": p.job, "n": n}) * float64(time.Second))
		},
		answer: func(a *answer) {
			file := s.scratch("answer")
			askPython(s, map[string]any{"answer": p.answer, "path": file})
			data := must(os.ReadFile(file))
			a.numbers = make([]float64, len(data)/8)
			must(binary.Decode(data, binary.NativeEndian, a.numbers))
		},
	}
}

// file writes data to a temporary file, and returns its path.
func (s *fixture) file(name string, data []byte) string {
	path := s.scratch(name)
	check(os.WriteFile(path, data, 0o600))
	return path
}
