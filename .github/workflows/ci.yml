name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        script: [run, platforms]
    steps:
      - uses: actions/checkout@v4
      # Pinned, since each new clippy brings new warnings and CI denies them.
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.script }}
      - uses: mamba-org/setup-micromamba@v2
      - run: echo "$HOME/micromamba-bin" >> "$GITHUB_PATH"
      - run: .ci/${{ matrix.script }}
