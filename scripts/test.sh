#!/usr/bin/env bash
# Installs TensorFlow if it is missing, then runs the tests of the main module with
# the race detector. Arguments go to `go test`, as in: scripts/test.sh -run Deadline
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
cd "$repo"

require_compilers
require_tensorflow

go test -race "$@" ./...
