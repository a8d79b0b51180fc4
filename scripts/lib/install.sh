# shellcheck shell=bash
# shellcheck disable=SC2154 # The caller sets scratch, checkout and built.
# What users install, each in a folder of its own under $scratch, outside the checkout.

# Runs a command that must end with a given status.
exits_with() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1)) || fail "${*:2} ended with $status, not $1"
}

# From a recording in calls.toml to stored baselines. The arguments are the command for the tool.
report_tune_and_gate() {
  "$@" report --workloads calls.toml --out report
  grep -q 'Where the time goes' report/report.md || fail "the report does not rank the calls"
  "$@" tune --workloads calls.toml
  "$@" gate --workloads calls.toml --backend portable --update
  exits_with 0 "$@" gate --workloads calls.toml --backend portable
}

# Unpacks an archive into a new folder. Its files get today's date: with the fixed one that they are
# packed with, Cargo would reuse what it built from an earlier version of them.
unpack() {
  mkdir "$2"
  tar --extract --touch --file "$1" --directory "$2" --strip-components 1
}

# The packaged crates stand in for a registry.
install_from_packages() {
  local crates=(laneops-simd laneops laneops-catalog laneops-workloads laneops-perf) crate patches=''
  cargo package --quiet --allow-dirty --no-verify "${crates[@]/#/--package=}"
  for crate in "${crates[@]}"; do
    unpack "$built/package/$crate"-[0-9]*.crate "$scratch/$crate"
    [[ $crate == laneops-perf ]] || patches+="$crate.path = \"../$crate\"\n"
  done
  printf '%b' "[patch.crates-io]\n$patches" >>"$scratch/laneops-perf/Cargo.toml"
  cargo install --quiet --debug --path "$scratch/laneops-perf" --root "$scratch/tools" --target-dir "$built/install"

  new_project server "laneops = \"0.1\"\n[patch.crates-io]\n$patches"
  cargo run --quiet
  cp "$checkout/examples/record.rs" src/main.rs
  cargo run --quiet -- calls.toml
  # Small builds keep this check quick. Any level of optimisation is faster than none.
  printf '[profile.release]\nopt-level = 1\n' >>Cargo.toml
  report_tune_and_gate "$scratch/tools/bin/laneops-perf"
  LANEOPS_PROFILE=laneops-profile.toml cargo run --quiet -- again.toml
  sed -i 's/opt-level = 1/opt-level = 0/' Cargo.toml
  exits_with 1 "$scratch/tools/bin/laneops-perf" gate --workloads calls.toml --backend portable
}

# Starts a Cargo project with these dependencies. Its program is the README's.
new_project() {
  mkdir -p "$scratch/$1/src"
  cd "$scratch/$1" || exit
  awk '/^```$/ { inside = 0 } inside; /^```rust$/ { inside = 1 }' "$checkout/README.md" >src/main.rs
  printf '%b' '[package]\nname = "user"\nedition = "2024"\n[dependencies]\n' "$2" >Cargo.toml
  export CARGO_TARGET_DIR=$built/install
}

install_from_git() {
  new_project by-git "laneops = { git = \"file://$checkout\", default-features = false }\n"
  cargo run --quiet
  new_project with-checkout 'laneops.path = "third_party/laneops"\n[workspace]\nexclude = ["third_party"]\n'
  git clone --quiet "$checkout" third_party/laneops
  cargo check --quiet --workspace
}

# The wheel is built from the source distribution, as pip does where there is no wheel.
install_from_sdist() {
  use_python
  maturin sdist --manifest-path bindings/python/Cargo.toml --out "$scratch/sdist" >/dev/null
  unpack "$scratch"/sdist/*.tar.gz "$scratch/source"
  mkdir "$scratch/service"
  cd "$scratch/service" || exit
  python3 -m venv venv
  export CARGO_TARGET_DIR=$built/install MATURIN_PEP517_ARGS='--profile dev' CARGO_PROFILE_DEV_DEBUG=false
  CARGO_PROFILE_DEV_OPT_LEVEL=1 venv/bin/pip install -q --no-cache-dir "$scratch/source"
  venv/bin/python - <<'PYTHON'
import pathlib, laneops, numpy
assert pathlib.Path(laneops.__file__).with_name("_layer").joinpath("kernels.cpp").read_text()
with laneops.record("calls.toml"):
    for _ in range(3):
        laneops.any(numpy.zeros((64, 500), "float32"), 1)
PYTHON
  report_tune_and_gate venv/bin/python -m laneops
  CARGO_PROFILE_DEV_OPT_LEVEL=0 venv/bin/pip install -q --no-cache-dir --force-reinstall --no-deps "git+file://$checkout#subdirectory=bindings/python"
  exits_with 1 venv/bin/python -m laneops gate --workloads calls.toml --backend portable
}
