name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - artifact: libdeepspeech
            models: examples/mfsc.pb
            build-file: examples/native_client/BUILD
            options: --tf 2.14
          - artifact: libtensorflow
            models: examples/word_scores
            options: --signature serving_default
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./
        with:
          artifact: ${{ matrix.artifact }}
          models: ${{ matrix.models }}
          build-file: ${{ matrix.build-file }}
          options: ${{ matrix.options }}
          # The example's BUILD file is meant to lack what MFSC needs.
          fail-if-stale: false
