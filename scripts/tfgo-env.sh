# shellcheck shell=bash
# Source this from bash before building anything that imports tfgo. It exports
# the cgo flags that link tfgo to the library that tensorbridge finds, so that
# both run on one copy of TensorFlow.

tfgo_env() {
  local library dir include links
  library=$(go -C "$(dirname "${BASH_SOURCE[0]}")/.." run ./scripts/libpath) || return
  dir=${library%/*}

  include=$dir/include # where the wheel has it
  [[ -d $include ]] || include=${dir%/*}/include
  if [[ ! -f $include/tensorflow/c/c_api.h ]]; then
    echo "tfgo-env.sh: tfgo needs TensorFlow's C headers, and $library has none beside it: run scripts/install-tensorflow.sh" >&2
    return 1
  fi

  # tfgo asks for -ltensorflow. The wheel has no such file and spreads the C API
  # over two, so a linker script of that name stands for both.
  links=${XDG_CACHE_HOME:-$HOME/.cache}/tensorbridge/link-$(cksum <<<"$library" | cut -d' ' -f1)
  mkdir -p "$links" || return
  printf 'INPUT("%s" "%s")\n' "$library" "$dir/libtensorflow_framework.so.2" >"$links/new.$$" || return
  mv "$links/new.$$" "$links/libtensorflow.so" || return

  export CGO_CFLAGS="-O2 -g '-I$include'"
  export CGO_LDFLAGS="'-L$links' '-Wl,-rpath,$dir' -Wl,--allow-shlib-undefined"
}

tfgo_env
