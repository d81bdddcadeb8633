"""Build the Cython engine. All other settings are in pyproject.toml."""

import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

MSVC_FLAGS = ["/std:c++17", "/O2"]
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

engine = Extension(
    "*",
    ["skensemble/_engine/*.pyx"],
    language="c++",
    include_dirs=["skensemble/_engine"],
    depends=["skensemble/_engine/portable.h"],
    extra_compile_args=MSVC_FLAGS if sys.platform == "win32" else GCC_FLAGS,
)

setup(
    ext_modules=cythonize(
        [engine],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": True}},
)
