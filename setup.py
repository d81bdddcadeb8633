"""Build the Cython engine. All other settings are in pyproject.toml."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

IS_WINDOWS = sys.platform == "win32"
# The definition keeps std::mutex working where a package loaded an older C++ runtime.
MSVC_FLAGS = ["/std:c++17", "/O2", "/D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR"]
GCC_FLAGS = [
    "-std=gnu++17",
    "-O3",
    "-g0",
    "-funroll-loops",
    # Without fused multiply-adds, every vector width rounds alike and gives one model.
    "-ffp-contract=off",
    # These let loops vectorise, and change no result.
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
]

SHARED = "skensemble._engine._cython_shared"  # one copy of Cython's memoryview code

settings = {
    "language": "c++",
    "include_dirs": ["skensemble/_engine/common"],
    "depends": ["skensemble/_engine/common/portable.h"],
    "extra_compile_args": MSVC_FLAGS if IS_WINDOWS else GCC_FLAGS,
}


# Where processes are spawned, Cython's workers may import this file.
if __name__ == "__main__":
    modules = cythonize(
        [
            Extension("*", ["skensemble/_engine/*/*.pyx"], **settings),
            Extension(SHARED, [], extra_compile_args=[] if IS_WINDOWS else ["-g0"]),
        ],
        build_dir="build",
        nthreads=os.cpu_count(),
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )
    # The largest go first, so that no core is left with one at the end.
    modules.sort(key=lambda module: -os.path.getsize(module.sources[0]))
    setup(ext_modules=modules, options={"build_ext": {"parallel": True}})
