"""Compiles the Cython modules. The rest of the package is described in pyproject.toml."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

# A fused multiply-add rounds once instead of twice, so results would depend on what is inlined.
GCC = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-Wno-unused"]
MSVC = ["/O2", "/fp:precise", "/std:c11"]
FLAGS = MSVC if sys.platform == "win32" else GCC
# Unless it is linked by name, glibc gives the old versions of exp and log, which are slower.
MATHS = ["m"] if sys.platform == "linux" else []
# Cython's support code is most of a small module, so it is compiled once, into this one.
SHARED = "streamlearn._cython"

if __name__ == "__main__":  # Cython's worker processes may import this file.
    setup(
        ext_modules=cythonize(
            [
                Extension("*", ["streamlearn/**/*.pyx"], extra_compile_args=FLAGS, libraries=MATHS),
                Extension(SHARED, ["streamlearn/_cython.c"], extra_compile_args=FLAGS),
            ],
            build_dir="build",
            nthreads=os.cpu_count(),
            shared_utility_qualified_name=SHARED,
            compiler_directives={
                "language_level": 3,
                "auto_pickle": False,
                "autotestdict": False,
                "binding": False,
                "boundscheck": False,
                "cdivision": True,
                "embedsignature": True,  # So that stubtest can compare the stubs' signatures.
                "embedsignature.format": "clinic",
                "initializedcheck": False,
                "wraparound": False,
            },
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
