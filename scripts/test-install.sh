#!/usr/bin/env bash
# Follows each route in docs/installing.md from an empty folder, and runs a model
# by it. The routes through git see only what is committed.
#
# Usage: test-install.sh [archive] [go_install] [import_by_replace] [import_by_git]    (default: all)
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

require_compilers
module=$(go -C "$repo" list -m)
model=$repo/testdata/models/affine
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Points Go at a local repository, whose only branch is this checkout's HEAD.
serve_by_git() {
  git init --quiet --bare --initial-branch=main origin.git
  git -C origin.git fetch --quiet --update-shallow "$repo" HEAD:main
  export GOPRIVATE=$module GIT_CONFIG_COUNT=1
  export GIT_CONFIG_KEY_0=url.file://$PWD/origin.git.insteadOf GIT_CONFIG_VALUE_0=https://$module
  # A module cache of its own keeps the unpublished versions out of the user's.
  GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
  GOFLAGS="$(go env GOFLAGS) -modcacherw -trimpath"
  export GOPROXY GOFLAGS GOMODCACHE=$scratch/modules
}

new_module() {
  mkdir app
  cd app
  go mod init example.com/app
  cat >main.go <<GO
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"$module/tensor"
	"$module/tf"
)

func main() {
	model, err := tf.LoadSavedModel(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	out, err := model.Call(context.Background(), tf.Tensors{"x": tensor.Vector([]float32{1, 2, 3})})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](out["y"]))
}
GO
}

run_module() {
  go mod tidy
  local got
  got=$(go run . "$model")
  [[ $got == '[2.5 3 3.5] <nil>' ]] || die "the program printed $got"
  say "ran a model: $got"
}

archive() {
  tar -xzf "$("$repo/scripts/release.sh" v0.0.0-test "$PWD")"
  sha256sum --check ./*.sha256
  cd tensorbridge-*/
  [[ $(./tensorbridge --version) == *v0.0.0-test ]] || die "the archive's command has the wrong version"
  scripts/install-tensorflow.sh --help >/dev/null
  ./tensorbridge doctor >/dev/null 2>&1 || ./tensorbridge install
  expect_affine ./tensorbridge run models/affine --json -
}

go_install() {
  require_tensorflow
  serve_by_git
  GOBIN=$PWD go install "$module/cmd/tensorbridge@main"
  ./tensorbridge --version
  expect_affine ./tensorbridge run "$model" --json -
}

import_by_replace() {
  require_tensorflow
  new_module
  go mod edit -replace "$module=$repo"
  run_module
}

import_by_git() {
  require_tensorflow
  serve_by_git
  new_module
  go get "$module@main"
  run_module
}

(($#)) || set -- archive go_install import_by_replace import_by_git
for route; do
  declare -F "$route" >/dev/null || die "there is no route $route"
  say "$route"
  mkdir "$scratch/$route"
  (
    cd "$scratch/$route"
    "$route"
  )
done
say passed
