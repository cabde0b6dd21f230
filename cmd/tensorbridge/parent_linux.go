package main

import "syscall"

// dieWithParent covers SIGKILL, which cannot be passed on.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
