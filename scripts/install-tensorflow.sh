#!/usr/bin/env bash
# Runs `tensorbridge install`, from a release archive or a checkout.
#
# Usage: install-tensorflow.sh [--from wheel|conda] [--version X.Y.Z] [--dir DIR] [--help]
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

[[ -f $repo/go.mod ]] || exec "$repo/tensorbridge" install "$@"

require_compilers
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# `go -C ... run` would change what a relative --dir means.
go -C "$repo" build -o "$scratch" ./cmd/tensorbridge
"$scratch/tensorbridge" install "$@"
