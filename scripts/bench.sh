#!/usr/bin/env bash
# Builds the benchmark as bin/bench and runs it. docs/performance.md has the method.
#
#   scripts/bench.sh                       every row
#   scripts/bench.sh -run 'calls/affine'   the rows that match
#   scripts/bench.sh -write                the rows of docs/performance.md, into it
#   scripts/bench.sh -zoo                  real models beside tfgo and ONNX Runtime; -write draws the chart
#   scripts/bench.sh -help                 the other flags
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

require_compilers
require_tensorflow
# shellcheck source=scripts/tfgo-env.sh
. "$repo/scripts/tfgo-env.sh"

go -C "$repo/bench" build -o "$repo/bin/bench" .
export TF_CPP_MIN_LOG_LEVEL=${TF_CPP_MIN_LOG_LEVEL:-2} # a linked TensorFlow reads it before main starts
exec "$repo/bin/bench" -repo "$repo" "$@"
