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

  clang:
    name: The engine built with clang
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y clang-19
      - run: CC=clang-19 CXX=clang++-19 pip install ".[test]"
      - run: pytest -n auto tests/engine tests/contracts/test_stored_models.py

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
      - if: matrix.scikit-learn == 'oldest'
        run: pip install ".[test]" "scikit-learn==1.6.0" "numpy==1.26.0"
      # imbalanced-learn and skl2onnx lag behind scikit-learn. Their tests skip.
      - if: matrix.scikit-learn == 'newest'
        run: |
          pip install ".[test]"
          pip uninstall -y imbalanced-learn sklearn-compat skl2onnx
          pip install --upgrade scikit-learn
      - run: pytest -n auto
