#!/usr/bin/env bash
# Builds dist/tensorbridge-VERSION-OS-ARCH.tar.gz for this machine's platform,
# with its checksum beside it, and prints the archive's path. The archive holds
# the command, the TensorFlow installer, the manual and a small model.
#
# Usage: release.sh [VERSION [OUTPUT_DIR]]    (VERSION defaults to `git describe`)
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

require_compilers
version=${1:-$(git -C "$repo" describe --tags --always --dirty)}
[[ $version =~ ^[0-9A-Za-z][0-9A-Za-z.+_-]*$ ]] || die "a version looks like v1.2.3, not $version"
mkdir -p "${2:-$repo/dist}"
dist=$(cd "${2:-$repo/dist}" && pwd)
name=tensorbridge-$version-$(go env GOOS)-$(go env GOARCH)

scratch=$(mktemp -d "$dist/.build.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
stage=$scratch/$name
mkdir -p "$stage"/{scripts,models,licenses}
cd "$repo"

say "Building $name"
go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/tensorbridge" ./cmd/tensorbridge
[[ $(go env GOOS) != linux ]] || require_glibc "$stage/tensorbridge"
cp scripts/{install-tensorflow,lib}.sh "$stage/scripts"
cp -R testdata/models/affine "$stage/models"
cp -R LICENSE ./*.md docs "$stage"

# The licences of the modules linked into the binary travel with it.
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/tensorbridge | sort -u |
  while read -r module dir; do
    notice=$stage/licenses/${module//\//_}.txt
    find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} + >"$notice"
    [[ -s $notice ]] || die "found no licence in $module"
  done

tar -C "$scratch" --owner=0 --group=0 -czf "$scratch/$name.tar.gz" "$name"
mv "$scratch/$name.tar.gz" "$dist"
(cd "$dist" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$dist/$name.tar.gz"
