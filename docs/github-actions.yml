# Gates the laneops that your project locks, on the calls that it makes.
#
# It expects a recording in perf/calls.toml, and baselines in perf/baselines from `gate --update`
# with the same compiler. In a Python project, install your requirements instead of the tool, and
# run `python -m laneops gate`.
name: laneops gate
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
      # Not every runner has AVX-512, so this names a backend that all of them have.
      GATE: laneops-perf gate --workloads perf/calls.toml --backend avx2
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install the compiler, valgrind and the tool of the locked laneops
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          sudo apt-get update && sudo apt-get install -y valgrind
          manifest=$(cargo metadata --locked --format-version 1 |
            jq -r '.packages[] | select(.name == "laneops").manifest_path')
          cargo install --path "$(dirname "$manifest")/perf" --target-dir target/tool
      - name: Compare instruction counts with the baselines
        run: $GATE --baselines perf/baselines
      - name: Compare time with the base branch
        run: $GATE --against "origin/$GITHUB_BASE_REF"
