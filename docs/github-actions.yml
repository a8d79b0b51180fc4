# Gates your own workloads whenever the laneops that you ship changes.
#
# It expects laneops as a submodule in third_party/laneops, your cases in perf/workloads.toml, and
# baselines in perf/baselines from `gate --update` with the same compiler.
name: laneops gate
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
      GATE: >-
        cargo run --release --manifest-path third_party/laneops/Cargo.toml -p laneops-perf --
        gate --workloads perf/workloads.toml
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
          fetch-depth: 0
      - name: Install the compiler and valgrind
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          sudo apt-get update && sudo apt-get install -y valgrind
      - name: Compare instruction counts with the baselines
        run: $GATE --baselines perf/baselines
      - name: Compare time with the base branch's laneops
        run: $GATE --against "$(git rev-parse "origin/$GITHUB_BASE_REF:third_party/laneops")"
