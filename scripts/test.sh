#!/usr/bin/env bash
# Installs TensorFlow if it is missing, then runs the tests of the main module.
# Arguments go to each `go test`, as in: scripts/test.sh -run Deadline
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
cd "$repo"

require_compilers
require_tensorflow

say "Every package, with the race detector"
go test -race "$@" ./...

say "The packages that reach C, with every pointer write checked and freed memory overwritten"
packages cgo | MALLOC_PERTURB_=165 GOEXPERIMENT=cgocheck2 xargs go test -short "$@"

say "The pure Go packages, without cgo"
packages pure | CGO_ENABLED=0 xargs go test "$@"
