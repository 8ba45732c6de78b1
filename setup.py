"""Compiles the Cython modules. The rest of the package is described in pyproject.toml."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

# A fused multiply-add rounds once instead of twice, so results would depend on what is inlined.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fopenmp-simd", "-Wno-unused"]

setup(
    ext_modules=cythonize(
        [Extension("*", ["streamlearn/**/*.pyx"], extra_compile_args=FLAGS)],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "binding": False,
            "boundscheck": False,
            "cdivision": True,
            "initializedcheck": False,
            "wraparound": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
