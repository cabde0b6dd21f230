# shellcheck shell=bash
# What the other scripts share. Source it; it runs nothing.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# The release whose official wheel is the first target.
# shellcheck disable=SC2034 # the scripts that source this use it
tensorflow_version=2.21.0

# Progress goes to stderr, so that stdout holds only results.
say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# conda_create PREFIX SPEC... makes an environment from conda-forge alone.
conda_create() {
  local prefix=$1 tool
  shift
  for tool in micromamba mamba conda; do
    if have "$tool"; then
      "$tool" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
      return
    fi
  done
  die "installing $* needs micromamba, mamba or conda on PATH"
}

require_compilers() {
  have go || die "Go is not installed: see https://go.dev/doc/install"
  local cc
  read -r cc _ < <(go env CC)
  have "$cc" || die "cgo needs a C compiler, and $cc is not on PATH (on Debian or Ubuntu: apt-get install gcc libc6-dev)"
  export CGO_ENABLED=1
}

# Installs TensorFlow unless the library search already finds one. A wrong
# TENSORBRIDGE_LIB is left to fail, since an install would not override it.
require_tensorflow() {
  [[ -z ${TENSORBRIDGE_LIB:-} ]] || return 0
  go -C "$repo" run ./cmd/tensorbridge doctor >/dev/null 2>&1 || "$repo/scripts/install-tensorflow.sh"
}

# require_glibc BINARY fails if it needs a newer glibc than Ubuntu 22.04, the
# base of TensorFlow's image, has.
require_glibc() {
  local limit=2.35 needed
  needed=$(objdump -T "$1" | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -n 1)
  printf '%s\n' "$needed" "$limit" | sort -V -C || die "$1 needs glibc $needed, and Ubuntu 22.04 has $limit"
  say "${1##*/} needs glibc $needed or later"
}

# Prints a request of 8 rows for testdata/models/mlp. At 2 KiB it is lent to
# TensorFlow and not copied. Element i of row r is (r - 4) * (i % 8) / 8.
mlp_request() {
  LC_ALL=C awk 'BEGIN {
    printf "{\"inputs\": {\"x\": ["
    for (r = 0; r < 8; r++) {
      printf "%s[", r ? ", " : ""
      for (i = 0; i < 64; i++) printf "%s%g", i ? ", " : "", (r - 4) * (i % 8) / 8
      printf "]"
    }
    print "]}}"
  }'
}

# expect_affine COMMAND... passes when COMMAND, given a request on stdin,
# prints the answer of testdata/models/affine, which is x/2 + 2.
expect_affine() {
  local got want='{"outputs":{"y":[2.5,3.0,3.5]}}'
  got=$(echo '{"inputs": {"x": [1, 2, 3]}}' | "$@")
  [[ ${got//[[:space:]]/} == "$want" ]] || die "$* printed $got, not $want"
  say "ran a model: $got"
}

# packages cgo|pure lists the main module's packages whose code or tests do, or
# do not, reach cbridge.
packages() {
  local all cgo
  all=$(go -C "$repo" list ./...)
  cgo=$(go -C "$repo" list -test -f '{{.ImportPath}} {{join .Deps " "}} ' ./... |
    awk '/\/cbridge / { sub(/[._]test$/, "", $1); print $1 }')
  if [[ $1 == cgo ]]; then
    grep -Fx "$cgo" <<<"$all"
  else
    grep -Fxv "$cgo" <<<"$all"
  fi
}
