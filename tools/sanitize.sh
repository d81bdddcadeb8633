#!/usr/bin/env bash
# Run the kernels under AddressSanitizer and UBSan. Needs Linux, GCC, and an environment
# with Cython, setuptools and the test extra.
#
#     tools/sanitize.sh                      # the tests that lean on the engine
#     tools/sanitize.sh tests/engine         # or any arguments for pytest
#
# The build goes to a temporary copy. Set BUILD_DIR to keep it for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
copy=${BUILD_DIR:-$(mktemp -d)}
[[ -n ${BUILD_DIR:-} ]] || trap 'rm -rf "$copy"' EXIT
mkdir -p "$copy"
tar -c --exclude='*.so' --exclude=__pycache__ \
    LICENSE README.rst pyproject.toml setup.py skensemble tests | tar -x -C "$copy"
cd "$copy"

# With these checks, the split scan takes many minutes to compile at -O3.
sed -i 's/"-O3"/"-O1"/' setup.py
flags="-fsanitize=address,undefined,float-cast-overflow -fno-omit-frame-pointer -g1"
CC=gcc CXX=g++ CFLAGS=$flags CXXFLAGS=$flags LDFLAGS=$flags \
    "$python" setup.py -q build_ext --inplace

if (($# == 0)); then
    set -- tests/engine/test_{absolute_error,extreme_targets,splits,tree_options}.py \
        tests/engine/test_{batch_prediction,draws,synthetic_codes}.py \
        tests/data/test_{binning,categories,many_levels,sparse}.py \
        tests/sampling/test_{neighbors,sampling,smote,smote_categories}.py \
        tests/contracts/test_{limits,properties,weights}.py \
        tests/training/test_{boosting_rules,gradient_sampling,python_loss}.py
fi

# Reports go to files, so that those of subprocesses count too. Python itself leaks.
rm -f report.*
status=0
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:log_path=$PWD/report" \
    UBSAN_OPTIONS="print_stacktrace=1:log_path=$PWD/report" \
    PYTHONMALLOC=malloc PYTHONPATH=$PWD \
    "$python" -m pytest --capture=sys "$@" 2>report.stderr || status=$?

cat report.* >&2
if grep -qE 'runtime error:|ERROR: AddressSanitizer' report.*; then
    echo "The sanitizers found faults." >&2
    exit 1
fi
exit "$status"
