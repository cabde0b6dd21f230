package main

import (
	"io"
	"os"
	"os/exec"
)

// childVariable tells this program to run as a child process of a benchmark.
const childVariable = "TENSORBRIDGE_BENCH_CHILD"

func exitIfChild() {
	switch os.Getenv(childVariable) {
	case "":
		return
	case "tfgo":
		runWithTfgo(os.Args[1], os.Args[2])
	case "tfgo-server":
		serveWithTfgo(os.Args[1], os.Args[2])
	case "empty-server":
		serveNothing(os.Args[1])
	case "producer":
		produce(os.Args[1:])
	}
	os.Exit(0)
}

func child(part string, args ...string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), childVariable+"="+part)
	return cmd
}

// serving starts a process that works until its standard input is closed.
func serving(cmd *exec.Cmd) io.WriteCloser {
	cmd.Stderr = os.Stderr
	requests := must(cmd.StdinPipe())
	check(cmd.Start())
	return requests
}
