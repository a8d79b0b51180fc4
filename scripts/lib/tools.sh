# shellcheck shell=bash
# Installs what the checks need, outside the checkout. Debian and its derivatives only.

cache=${LANEOPS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/laneops}
host=$(uname -m)
mkdir -p "$cache"

fail() {
  echo "error: $*" >&2
  exit 1
}

need_packages() {
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || fail "this needs apt-get, to install ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

# need_conda NAME PACKAGE...: installs the packages from conda-forge in $cache/NAME.
need_conda() {
  local prefix=$cache/$1
  [[ ! -e $prefix/.complete ]] || return 0
  command -v micromamba >/dev/null || fail "this needs micromamba, to install ${*:2}"
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "${@:2}"
  touch "$prefix/.complete"
}

# use_rust VERSION [ARCH]: makes `cargo` that compiler, able to build and run programs for ARCH.
use_rust() {
  local version=$1 arch=${2:-$host}
  local target=$arch-unknown-linux-gnu
  if [[ $arch != "$host" || $(rustc --version) != "rustc $version "* ]]; then
    need_conda "rust-$version-$arch" "rust=$version" "rust-std-$target=$version"
    export PATH=$cache/rust-$version-$arch/bin:$PATH
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/rust-$version
    export "CARGO_TARGET_${host^^}_UNKNOWN_LINUX_GNU_LINKER=cc"
  fi
  if [[ $arch != "$host" ]]; then
    local variable=CARGO_TARGET_${arch^^}_UNKNOWN_LINUX_GNU
    need_packages qemu-user "gcc-${arch/_/-}-linux-gnu" "libc6-dev-$([[ $arch == aarch64 ]] && echo arm64 || echo amd64)-cross"
    export "${variable}_LINKER=$arch-linux-gnu-gcc" "${variable}_RUNNER=qemu-$arch" QEMU_LD_PREFIX=/usr/$arch-linux-gnu
  fi
}

# Activates an environment with the peers and the Python tools: about 6 GB, kept between runs.
use_python() {
  local prefix=$cache/peers
  if ! cmp -s scripts/requirements.txt "$prefix/requirements.txt"; then
    python3 -m venv "$prefix"
    "$prefix/bin/pip" install -q -r scripts/requirements.txt
    cp scripts/requirements.txt "$prefix"
  fi
  export PATH=$prefix/bin:$PATH
}

# Builds the wheel and installs it in that environment.
install_wheel() {
  use_python
  pip wheel -q --no-deps --no-build-isolation --wheel-dir "$1/wheels" ./bindings/python
  pip install -q --no-deps --force-reinstall "$1"/wheels/laneops-*.whl
}

# Builds the ExecuTorch layer, its tests and its benchmark in $1/build.
build_executorch() {
  need_packages cmake g++
  use_python
  bindings/c/install "$1/prefix"
  cmake -S bindings/executorch -B "$1/build" -DLANEOPS_EXECUTORCH_TESTS=ON -DCMAKE_PREFIX_PATH="$1/prefix" \
    -DEXECUTORCH_DIR="$(python -c 'import executorch; print(executorch.__path__[0])')" >/dev/null
  cmake --build "$1/build" --parallel "$(nproc)"
}
