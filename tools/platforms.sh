#!/usr/bin/env bash
# Build and test the engine for other compilers, processors and systems, on x86-64 Linux.
#
#     bash tools/platforms.sh              # all four
#     bash tools/platforms.sh clang arm    # or some of: old clang arm windows
#
# Needs micromamba, an environment with Cython, setuptools and the test extra, and from
# Debian 12: ccache rsync qemu-user clang-19 libc++-19-dev libc++abi-19-dev wine wine64
# libstdc++-12-dev-arm64-cross binutils-aarch64-linux-gnu.
# Downloads and builds stay in PLATFORMS_CACHE, so a second run compiles only what changed.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${PLATFORMS_CACHE:-$HOME/.cache/skensemble-platforms}
mkdir -p "$cache"
rsync -rc --delete --exclude='*.so' --exclude=__pycache__ \
    LICENSE README.rst pyproject.toml setup.py skensemble tests "$cache/source"
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
unset OPENBLAS_CORETYPE SKENSEMBLE_SIMD
export PYTHONPATH=. OMP_NUM_THREADS=1
export PYTEST_ADDOPTS="-o faulthandler_timeout=120 -o faulthandler_exit_on_timeout=true"
tests=../source/tests
stored=$tests/contracts/test_stored_models.py::test_a_stored_model_answers_as_it_did
# An emulator runs these in a few minutes. None of them starts a process.
emulated=(
    "$stored" "$tests"/sampling/test_neighbors.py
    "$tests"/engine/test_{absolute_error,batch_prediction,dispatch,extreme_targets}.py
    "$tests"/engine/test_{gradient_oracles,quantiles,splits,tree_options}.py
    "$tests"/engine/test_{draws,synthetic_codes}.py
    "$tests"/contracts/test_reproducibility.py::test_threads
    "$tests"/contracts/test_parallel.py::test_a_thread_pool_whose_workers_fall_asleep
)
native=(
    "$tests"/engine "$tests"/data/test_{binning,categories,many_levels,sparse}.py
    "$tests"/sampling/test_{neighbors,sampling,smote,smote_categories}.py
    "$tests"/contracts/test_{interrupt,parallel,reproducibility,stored_models}.py
)

# build NAME CC CXX [options of build_ext]: leaves the package in $cache/NAME, and goes there.
build() {
    rm -rf "${cache:?}/$1"
    cd "$cache/source"
    CC="ccache $2" CXX="ccache $3" LDSHARED="$2 -shared" LDCXXSHARED="$3 -shared" \
        python setup.py -q build_py -d "../$1" \
        build_ext -j "$(env -u OMP_NUM_THREADS nproc)" -b "../$1" -t "build/$1" "${@:4}"
    cd "../$1"
}

# install_python CONDA_PLATFORM WHEEL_PLATFORM SITE_PACKAGES: into $cache/CONDA_PLATFORM.
install_python() {
    [[ -d $cache/$1/$3/sklearn ]] && return
    CONDA_OVERRIDE_GLIBC=2.28 micromamba create -qy -p "$cache/$1" -c conda-forge \
        --platform "$1" "python=$version"
    python -m pip install -q --only-binary :all: --platform "$2" --target "$cache/$1/$3" \
        colorama narwhals pandas pytest scikit-learn tqdm tzdata
}

# compare_models PYTHON...: with those that the same seeds give in GCC's build.
compare_models() {
    "$@" "$tests/seeded_models.py" models.pickle ../gcc.pickle
}

check_old() {
    cd "$cache/gcc"
    local python=(qemu-x86_64 -cpu Nehalem "$(command -v python)") # which has no AVX
    compare_models "${python[@]}"
    "${python[@]}" -m pytest "$stored" "$tests"/engine/test_batch_prediction.py
}

check_clang() {
    build clang clang-19 "clang++-19 -stdlib=libc++"
    compare_models python
    python -m pytest "${native[@]}"
}

check_arm() {
    local home=$cache/linux-aarch64 target=--target=aarch64-linux-gnu
    install_python linux-aarch64 manylinux_2_28_aarch64 "lib/python$version/site-packages"
    SETUPTOOLS_EXT_SUFFIX=.so build arm "clang-19 $target" "clang++-19 $target" \
        -I "$home/include/python$version"
    local python=(qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$home/bin/python")
    compare_models "${python[@]}"
    "${python[@]}" -m pytest "${emulated[@]}"
}

check_windows() {
    local home=$cache/win-64 mingw=$cache/mingw/bin/x86_64-w64-mingw32
    install_python win-64 win_amd64 Lib/site-packages
    [[ -x $mingw-g++ ]] ||
        micromamba create -qy -p "$cache/mingw" -c conda-forge gxx_impl_win-64=15
    SETUPTOOLS_EXT_SUFFIX=.pyd build windows "$mingw-gcc" "$mingw-g++" --compiler=mingw32 \
        -I "$home/include" -L "$home/libs" -l "python${version/./}"
    export WINEPREFIX=$cache/wine WINEDEBUG=-all
    # Microsoft's C library, which comes with this Python, replaces Wine's.
    export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
    # Under Wine, Python cannot start if its output goes straight to a file.
    windows_python() { wine "$home/python.exe" "$@" </dev/null 2>&1 | cat; }
    compare_models windows_python
    # joblib's worker processes hang under Wine.
    JOBLIB_MULTIPROCESSING=0 windows_python -m pytest "${native[@]}" \
        -k "not processes and not multiprocessing and not loky"
}

build gcc gcc g++
python "$tests/seeded_models.py" ../gcc.pickle
(($#)) || set -- old clang arm windows
for platform; do
    echo "== $platform"
    ("check_$platform")
done
