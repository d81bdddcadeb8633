name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  readme:
    name: The README's commands, the linters and other libraries' suites
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run

  sanitizers:
    name: The kernels under AddressSanitizer and UBSan
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install ".[test]" setuptools Cython
      - run: bash tools/sanitize.sh

  platforms:
    name: Old processors, clang, Arm under qemu and Windows under Wine
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: >
          apt-get update && apt-get install -y ccache rsync qemu-user clang-19
          libc++-19-dev libc++abi-19-dev wine wine64 libstdc++-12-dev-arm64-cross
          binutils-aarch64-linux-gnu
      - run: pip install ".[test]" setuptools Cython
      - run: bash tools/platforms.sh

  tests:
    name: ${{ matrix.os }}, ${{ matrix.scikit-learn }} scikit-learn
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        scikit-learn: [oldest, newest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.scikit-learn == 'oldest' && '3.11' || '3.12' }}
      - name: Install OpenMP for LightGBM and XGBoost
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Build with MinGW as the wheels do, and leave MSVC to the other job
        if: runner.os == 'Windows' && matrix.scikit-learn == 'newest'
        run: printf '[build_ext]\ncompiler = mingw32\n' > setup.cfg
      - if: matrix.scikit-learn == 'oldest'
        run: pip install ".[test]" "scikit-learn==1.6.0" "numpy==1.26.0"
      # imbalanced-learn and skl2onnx lag behind scikit-learn. Their tests skip.
      - if: matrix.scikit-learn == 'newest'
        run: |
          pip install ".[test]"
          pip uninstall -y imbalanced-learn sklearn-compat skl2onnx
          pip install --upgrade scikit-learn
      - run: pytest -n auto
