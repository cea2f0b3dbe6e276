"""Builds the runtime once, and each kernel module once for each instruction set and precision.

FASTACT_OPENMP=0 builds without threads; FASTACT_PURE_PYTHON=1 builds only the fallback.
"""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython import Tempita
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

KERNELS = Path("fastact/_kernels")
RUNTIME = Path("fastact/_runtime")
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")

DIRECTIVES = (
    "language_level=3,boundscheck=False,wraparound=False,cdivision=True,auto_pickle=False,freethreading_compatible=True"
)
# Kernel module: its source, its precisions, and how many registers make a vector.
KERNEL_MODULES = {
    "elementwise": ("elementwise/loops.pyx.tp", (32, 64), 4),
    "softmax": ("tiles/softmax.pyx", (32, 64), 2),
    "rows": ("rows/rows.pyx", (32, 64), 2),
    "moments": ("tiles/moments.pyx", (64,), 2),
    "rbf": ("rbf/rbf.pyx", (64,), 2),
}
# Contraction would fuse products that the error-free transformations need rounded.
COMMON_FLAGS = (
    ["/std:c++17", "/O2", "/fp:precise"]
    if MSVC
    else ["-std=c++17", "-O2", "-g0", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno", "-Wno-psabi"]
)
# auditwheel tells glibc from musl by this link, which a module that calls nothing in libc would lose.
LINK_FLAGS = ["-Wl,--push-state,--no-as-needed,-lc,--pop-state"] if PLATFORM.startswith("linux") else []
# On x86, GCC leaves independent chains of arithmetic apart unless asked to interleave them.
SCHEDULING_FLAGS = ["-fschedule-insns", "-fsched-pressure"]


def instruction_sets() -> dict[str, list[str]]:
    if PLATFORM.endswith(("aarch64", "arm64")) and not MSVC:
        return {"baseline": [], "neon": []}
    if PLATFORM == "win-amd64":
        return {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
    if PLATFORM.endswith("x86_64"):
        avx2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
        avx512 = [*avx2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
        # GCC 12 may move 8 bytes through an MMX register, which leaves the caller's x87 arithmetic giving NaN.
        return {"baseline": ["-mno-mmx"], "avx2": avx2, "avx512": avx512}
    return {"baseline": []}


def files(folder: Path, *patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in folder.rglob(pattern))


def kernel_extensions() -> list[Extension]:
    shared = [(KERNELS / "interface.pxd").as_posix(), *files(KERNELS, "simd/*.[hp]??", "math/*.pxd")]
    inline = "__forceinline" if MSVC else "inline __attribute__((always_inline))"
    return [
        Extension(
            f"fastact._kernels.{module}{bits}_{name}",
            [(KERNELS / source).as_posix()],
            depends=[*shared, *files((KERNELS / source).parent, "*.pxd")],
            include_dirs=[str(KERNELS)],
            define_macros=[
                (f"FASTACT_{name.upper()}", None),
                ("FASTACT_BITS", str(bits)),
                ("FASTACT_REGISTERS", str(registers)),
                ("CYTHON_INLINE", inline),
            ],
            extra_compile_args=COMMON_FLAGS + flags,
            extra_link_args=list(LINK_FLAGS),
            language="c++",
        )
        for module, (source, precisions, registers) in KERNEL_MODULES.items()
        for name, flags in instruction_sets().items()
        for bits in precisions
    ]


def runtime_extensions() -> list[Extension]:
    return [
        Extension(
            f"fastact._runtime.{Path(source).stem}",
            [source],
            depends=[*files(RUNTIME, "*.pxd", "*.h"), *files(KERNELS, "interface.pxd")],
            include_dirs=[str(RUNTIME), numpy.get_include()],
            define_macros=[
                ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
                ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
            ],
            extra_compile_args=list(COMMON_FLAGS),
            extra_link_args=list(LINK_FLAGS),
            language="c++",
        )
        for source in files(RUNTIME, "*.pyx")
    ]


class BuildExtensions(build_ext):
    """Runs Cython as each extension is built, so that it too runs in parallel, under that extension's name."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        (threads,) = (extension for extension in self.extensions if extension.name.endswith(".threads"))
        if self.wants_openmp():
            threads.extra_compile_args.append("/openmp" if MSVC else "-fopenmp")
            threads.extra_link_args += [] if MSVC else ["-fopenmp"]
        if not MSVC and self.compiles("", SCHEDULING_FLAGS):
            for extension in self.extensions:
                extension.extra_compile_args += SCHEDULING_FLAGS if "._kernels." in extension.name else []
        super().build_extensions()

    def compiles(self, code: str, flags: list[str]) -> bool:
        probe = Path(self.build_temp, "probe.cpp")
        probe.write_text(code)
        try:
            self.compiler.compile([str(probe)], output_dir=self.build_temp, extra_postargs=flags)
        except CCompilerError:
            return False
        return True

    def wants_openmp(self) -> bool:
        if "FASTACT_OPENMP" in os.environ:
            return os.environ["FASTACT_OPENMP"] != "0"
        # On macOS, a second OpenMP runtime in the process aborts it.
        return MSVC or (not PLATFORM.startswith("macosx") and self.compiles("#include <omp.h>\n", ["-fopenmp"]))

    def build_extension(self, extension: Extension) -> None:
        (original,) = extension.sources
        source, generated = Path(original), Path(self.build_temp, f"{extension.name}.cpp")
        inputs = [original, *extension.depends]
        if not generated.exists() or generated.stat().st_mtime < max(map(os.path.getmtime, inputs)):
            if source.suffix == ".tp":
                source = generated.with_name(extension.name.rpartition(".")[2] + ".pyx")
                source.write_text(Tempita.sub(Path(original).read_text(), folder=Path(original).parent))
            options = ["--cplus", "-I.", "-X", DIRECTIVES, "--module-name", extension.name]
            self.spawn([sys.executable, "-m", "cython", *options, "-o", str(generated), str(source)])
        extension.sources = [str(generated)]
        super().build_extension(extension)
        extension.sources = [original]


pure_python = os.environ.get("FASTACT_PURE_PYTHON") == "1"
setup(
    ext_modules=[] if pure_python else kernel_extensions() + runtime_extensions(),
    cmdclass={"build_ext": BuildExtensions},
)
