#!/usr/bin/env bash
# Builds the Dockerfile where no image can be pulled, and runs a model in the
# result. The two base images are stand-ins made from Debian 12. It needs root,
# buildah, debootstrap, pip, Go and about 15 GB of disk.
#
# Usage: test-docker.sh [bases] [image] [tests]    (default: all three)
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

((EUID == 0)) || die "debootstrap needs root"
for tool in buildah debootstrap go python3; do
  have $tool || die "$tool is not installed"
done

# A store of its own keeps the user's images apart. Delete the folder to clean up.
work=${XDG_CACHE_HOME:-$HOME/.cache}/tensorbridge-docker
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }
trap 'buildah rm --all >/dev/null' EXIT

# stand_in NAME FUNCTION commits Debian as NAME, after FUNCTION has added to its root folder.
stand_in() {
  buildah inspect --type image "$1" >/dev/null 2>&1 && return
  if [[ ! -d $work/debian ]]; then
    rm -rf "$work/debian.part"
    debootstrap --variant=minbase bookworm "$work/debian.part"
    mv "$work/debian.part" "$work/debian"
  fi
  local container root
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  cp -a "$work/debian/." "$root"
  "$2" "$root"
  buildah config --env PATH=/usr/local/go/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet --rm "$container" "$1"
}

add_go() {
  cp -aL "$(go env GOROOT)" "$1/usr/local/go"
  install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$1/etc/ssl/certs/ca-certificates.crt"
}

# The real image has the wheel where Ubuntu's pip puts it, and nothing points to it.
add_tensorflow() {
  python3 -m pip install --quiet --no-deps --no-compile --only-binary=:all: --python-version 3.11 \
    --target "$1/usr/local/lib/python3.11/dist-packages" "tensorflow-cpu==$tensorflow_version"
}

build() {
  buildah build --pull-never --build-arg GO_IMAGE=localhost/stand-in-go \
    --build-arg TENSORFLOW_IMAGE=localhost/stand-in-tensorflow "$@" "$repo"
}

bases() {
  stand_in localhost/stand-in-go add_go
  stand_in localhost/stand-in-tensorflow add_tensorflow
}

image() {
  build --tag localhost/tensorbridge
  local container
  container=$(buildah from --pull-never localhost/tensorbridge)
  [[ $(buildah run "$container" id -u) != 0 ]] || die "the image runs as root"
  require_glibc "$(buildah mount "$container")/usr/local/bin/tensorbridge"
  buildah run "$container" tensorbridge doctor
  expect_affine buildah run --volume "$repo/testdata/models:/models:ro" "$container" \
    tensorbridge run /models/affine --json -
}

tests() { build --target test; }

(($#)) || set -- bases image tests
mkdir -p "$work"
for step; do
  [[ $step =~ ^(bases|image|tests)$ ]] || die "there is no step $step"
  say "$step"
  "$step"
done
say passed
