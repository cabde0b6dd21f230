#!/usr/bin/env bash
# Installs TensorFlow's C library where tensorbridge looks for it. It needs no
# root, and is safe to repeat, to interrupt and to run twice at once.
#
# Usage: install-tensorflow.sh [--from wheel|conda] [--version X.Y.Z] [--dir DIR]
#
#   --from     the official wheel (the default where there is pip) or conda-forge
#   --version  the release: by default 2.21.0 from the wheel, 2.19.1 from conda-forge
#   --dir      install at DIR/tensorflow, for TENSORBRIDGE_LIB to name;
#              by default DIR is ${XDG_DATA_HOME:-~/.local/share}/tensorbridge
set -euo pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

from='' version='' dir=''
while (($#)); do
  case $1 in
    -h | --help) sed -n '2,/^set /s/^# \{0,1\}//p' "$0" && exit ;;
    --from | --version | --dir)
      [[ -n ${2:-} ]] || die "$1 needs a value"
      printf -v "${1#--}" %s "$2"
      shift 2
      ;;
    *) die "unknown argument $1: see --help" ;;
  esac
done

if [[ -z $from ]]; then
  if python3 -m pip --version >/dev/null 2>&1; then
    from=wheel
  elif have micromamba || have mamba || have conda; then
    from=conda
  else
    die "found no pip, micromamba, mamba or conda (on Debian or Ubuntu: apt-get install python3-pip)"
  fi
fi
case $from in
  wheel) version=${version:-$tensorflow_version} ;;
  conda) version=${version:-2.19.1} ;;
  *) die "--from is wheel or conda, not $from" ;;
esac
[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || die "--version looks like $tensorflow_version, not $version"

# from_wheel DEST keeps the libraries and the C headers. They need no Python,
# so any version of it can fetch the wheel that was built for 3.11.
from_wheel() {
  local package=tensorflow
  [[ $(uname -sm) != 'Linux x86_64' ]] || package=tensorflow-cpu
  say "Downloading the $package $version wheel"
  mkdir -p "$1/download"
  TMPDIR=$1/download python3 -m pip download --no-deps --only-binary=:all: --python-version 3.11 \
    --dest "$1/download" "$package==$version" >&2
  say "Unpacking its libraries"
  python3 - "$1"/download/*.whl "$1" <<'PYTHON'
import re, sys, zipfile

wanted = re.compile(
    r"tensorflow/(libtensorflow[^/]*|THIRD_PARTY_NOTICES\.txt)$"
    r"|tensorflow[^/]*\.libs/"
    r"|tensorflow/include/(tensorflow/c/|(xla/)?tsl/(c/|platform/platform\.h)|.*/ctstring[^/]*$)"
)
with zipfile.ZipFile(sys.argv[1]) as wheel:
    wheel.extractall(sys.argv[2], filter(wanted.match, wheel.namelist()))
PYTHON
  rm -r "$1/download"
  compgen -G "$1/tensorflow/libtensorflow_cc*" >/dev/null || die "the $version wheel holds no C library"
}

from_conda() {
  local build='cpu*'
  # The later build of 2.19.1, _55, cannot load a SavedModel.
  [[ $version != 2.19.1 ]] || build='cpu*_54'
  say "Installing libtensorflow $version from conda-forge"
  conda_create "$1/tensorflow" "libtensorflow=$version=$build"
}

dir=${dir:-${XDG_DATA_HOME:-$HOME/.local/share}/tensorbridge}
mkdir -p "$dir/versions"
dir=$(cd "$dir" && pwd)
link=$dir/tensorflow
[[ -L $link || ! -e $link ]] || die "$link was not made by this script: move it away first"

if have flock; then
  exec 9>"$dir/versions/.lock"
  flock --nonblock 9 || { say "Waiting for another install to finish" && flock 9; }
fi

# A conda environment cannot be moved, so each version is built where it stays,
# and counts only once it is marked complete. The link changes last.
name=$from-$version
dest=$dir/versions/$name
if [[ ! -e $dest/complete ]]; then
  trap '[[ -e $dest/complete ]] || rm -rf "$dest"' EXIT
  rm -rf "$dest"
  mkdir "$dest"
  "from_$from" "$dest"
  touch "$dest/complete"
fi
[[ $(readlink "$link") == "versions/$name/tensorflow" ]] || ln -sfn "versions/$name/tensorflow" "$link"
say "TensorFlow $version is installed in $link"
