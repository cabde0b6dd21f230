#!/usr/bin/env bash
# Installs TensorFlow if it is missing, then runs a Keras-exported model.
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
cd "$repo"

require_compilers
say "Building bin/tensorbridge"
go build -o bin/tensorbridge ./cmd/tensorbridge
require_tensorflow

say "bin/tensorbridge doctor"
bin/tensorbridge doctor
say "bin/tensorbridge inspect testdata/models/mlp"
bin/tensorbridge inspect testdata/models/mlp
say "bin/tensorbridge run testdata/models/mlp --json - (8 rows of 64 floats, which TensorFlow reads in place)"
mlp_request | bin/tensorbridge run testdata/models/mlp --json -
