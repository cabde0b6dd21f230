#!/usr/bin/env bash
# Runs the short tests for linux/arm64 under qemu-user, on TensorFlow's aarch64 wheel.
# It is too slow for CI. On Debian or Ubuntu it needs:
#
#   apt-get install qemu-user gcc-aarch64-linux-gnu g++-aarch64-linux-gnu python3-pip
#
# Usage: test-arm64.sh [ARGUMENTS OF go test]    (default: ./tf)
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
cd "$repo"

export GOOS=linux GOARCH=arm64 CC=aarch64-linux-gnu-gcc
export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-/usr/aarch64-linux-gnu} TENSORBRIDGE_TEST_EMULATOR=qemu-aarch64
# The processor of Graviton 2 and Ampere Altra. qemu's default has features that are slow to emulate.
export QEMU_CPU=${QEMU_CPU:-neoverse-n1}
for tool in $CC qemu-aarch64; do
  have "$tool" || die "$tool is not on PATH: see the top of this script"
done
require_compilers

dir=${XDG_CACHE_HOME:-$HOME/.cache}/tensorbridge/arm64
export TENSORBRIDGE_LIB=$dir/tensorflow
# pip itself is not emulated, so it has to be told the platform.
PIP_PLATFORM=manylinux_2_27_aarch64 go run -exec qemu-aarch64 ./cmd/tensorbridge install --from wheel --dir "$dir"

# Some tests build a library with cc, and load it.
mkdir -p "$dir/bin"
ln -sf "$(command -v $CC)" "$dir/bin/cc"
(($#)) || set -- ./tf
PATH=$dir/bin:$PATH go test -exec qemu-aarch64 -short -vet=off -timeout 2h "$@"
