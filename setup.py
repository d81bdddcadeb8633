"""Build the Cython engine. All other settings are in pyproject.toml."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# The definition keeps std::mutex working where a package loaded an older C++ runtime.
MSVC_FLAGS = ["/O2", "/D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR"]
GCC_FLAGS = [
    "-O3",
    "-g0",
    "-DNDEBUG",
    "-funroll-loops",
    # Without fused multiply-adds, every vector width rounds alike and gives one model.
    "-ffp-contract=off",
    # These let loops vectorise, and change no result.
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
]
MINGW_FLAGS = [
    *GCC_FLAGS,
    "-DMS_WIN64=",  # Python 3.11's headers define it only for MSVC
    # On Windows, GCC assumes a stack aligned for AVX and does not align it (bug 54412).
    "-Wa,-muse-unaligned-vector-move",
]

SHARED = "skensemble._engine._cython_shared"  # one copy of Cython's memoryview code

settings = {
    "language": "c++",
    "include_dirs": ["skensemble/_engine/common"],
    "depends": ["skensemble/_engine/common/portable.h"],
}


class BuildEngine(build_ext):
    """Sets the flags, once setuptools has chosen a compiler."""

    def build_extension(self, module):
        flags, standard = GCC_FLAGS, "-std=gnu++17"
        if self.compiler.compiler_type == "msvc":
            flags, standard = MSVC_FLAGS, "/std:c++17"
        elif self.compiler.compiler_type == "mingw32":
            flags = MINGW_FLAGS
            module.extra_link_args = ["-static"]  # users have none of MinGW's DLLs
        is_c = module.name == SHARED
        module.extra_compile_args = flags if is_c else [standard, *flags]
        super().build_extension(module)


# Where processes are spawned, Cython's workers may import this file.
if __name__ == "__main__":
    modules = cythonize(
        [
            Extension("*", ["skensemble/_engine/*/*.pyx"], **settings),
            Extension(SHARED, []),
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
    setup(
        ext_modules=modules,
        cmdclass={"build_ext": BuildEngine},
        options={"build_ext": {"parallel": True}},
    )
