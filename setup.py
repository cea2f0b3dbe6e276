"""Builds the runtime once, and each kernel module once for each instruction set and precision.

FASTACT_OPENMP=0 builds without threads; FASTACT_PURE_PYTHON=1 builds only the fallback.
"""

import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy
from Cython import Tempita
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

PACKAGE = Path("fastact")
KERNELS, RUNTIME = PACKAGE / "_kernels", PACKAGE / "_runtime"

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
    "scalars": ("elementwise/scalars.pyx.tp", (32, 64), 1),
}
_AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
# Instruction set: its architecture, its flags, and MSVC's.
INSTRUCTION_SETS = {
    "baseline": (None, [], []),
    "avx2": ("x86_64", _AVX2, ["/arch:AVX2"]),
    "avx512": ("x86_64", [*_AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"], ["/arch:AVX512"]),
    "neon": ("arm64", [], []),
}
ARCHITECTURES = {"x86_64": "defined(__x86_64__) || defined(_M_X64)", "arm64": "defined(__aarch64__)"}
# Contraction would fuse products that the error-free transformations need rounded.
FLAGS = ["-std=c++17", "-O2", "-g0", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno", "-Wno-psabi"]
MSVC_FLAGS = ["/std:c++17", "/O2", "/fp:precise"]
# For the kernels, where the compiler has the macro.
WORKAROUNDS = {
    # MSVC does not get this, since it would take many minutes over each module.
    "defined(__GNUC__)": ["-DCYTHON_INLINE=inline __attribute__((always_inline))"],
    # GCC leaves independent chains of arithmetic apart unless asked to interleave them.
    "defined(__GNUC__) && !defined(__clang__)": ["-fschedule-insns", "-fsched-pressure"],
    # GCC 12 may move 8 bytes through an MMX register, which leaves the caller's x87 arithmetic giving NaN.
    "defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__)": ["-mno-mmx"],
    # On Windows, GCC spills vectors to a stack that it has not aligned for them (GCC bug 54412).
    "defined(__MINGW64__) && !defined(__clang__) && defined(__x86_64__)": ["-Wa,-muse-unaligned-vector-move"],
}


class Formula(NamedTuple):
    family: str
    name: str
    inputs: list[str]
    results: list[str]
    parameters: list[str]


def read_formulas() -> list[Formula]:
    """For the templates. Each public function's signature describes its loop."""
    formulas = []
    for path in sorted(KERNELS.glob("elementwise/formulas/*.pxd")):
        for returned, name, arguments in re.findall(r"cdef inline (\w+) ([a-z]\w*)\(([^)]*)\)", path.read_text()):
            named: dict[str, list[str]] = {"vector": [], "parameter": [], "vector*": []}
            for kind, argument in map(str.split, arguments.split(",")):
                named[kind].append(argument)
            if (returned == "vector") == bool(named["vector*"]):
                raise TypeError(f"{name} must return a vector, or have a vector* for each result")
            formulas.append(
                Formula(path.stem, name, named["vector"], named["vector*"] or ["result"], named["parameter"])
            )
    return formulas


def files(folder: Path, *patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in folder.rglob(pattern))


def kernel_extensions() -> list[Extension]:
    """For every architecture. The build drops those that the compiler does not target."""
    shared = [(KERNELS / "interface.pxd").as_posix(), *files(KERNELS, "simd/*.[hp]??", "math/*.pxd")]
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
            ],
            language="c++",
        )
        for module, (source, precisions, registers) in KERNEL_MODULES.items()
        for name in INSTRUCTION_SETS
        for bits in precisions
    ]


def runtime_extensions() -> list[Extension]:
    return [
        Extension(
            source.partition(".")[0].replace("/", "."),
            [source],
            depends=[*files(RUNTIME, "*.pxd", "*.h"), *files(KERNELS, "interface.pxd"), "fastact/__init__.pxd"],
            include_dirs=[str(RUNTIME), numpy.get_include()],
            define_macros=[
                ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
                ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
            ],
            language="c++",
        )
        for source in ("fastact/_exports.pyx.tp", *files(RUNTIME, "*.pyx"))
    ]


class BuildExtensions(build_ext):
    """Asks the compiler what it targets, which the platform's name may not say: macOS builds for two architectures at
    once, and a 32-bit system may run on a 64-bit kernel."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        self.choose_extensions()
        super().build_extensions()

    def choose_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        architectures = [name for name, condition in ARCHITECTURES.items() if self.targets(condition)]
        workarounds = [flag for condition, flags in WORKAROUNDS.items() if self.targets(condition) for flag in flags]
        # Older Pythons' headers take MinGW for a 32-bit compiler.
        windows = ["-DMS_WIN64=", "-D_USE_MATH_DEFINES="] * self.targets("defined(__MINGW64__)")
        links, threads = self.link_flags(), self.thread_flags()
        for extension in list(self.extensions):
            compile_flags, link_flags = MSVC_FLAGS if is_msvc else FLAGS + windows, links
            if "._kernels." in extension.name:
                architecture, flags, msvc_flags = INSTRUCTION_SETS[extension.name.rpartition("_")[2]]
                if architecture not in (None, *architectures):
                    self.extensions.remove(extension)
                # On macOS, setuptools lets an extension's own -arch replace all of Python's.
                alone = ["-arch", architecture] if architecture and len(architectures) > 1 else []
                compile_flags = compile_flags + workarounds + (msvc_flags if is_msvc else flags) + alone
                link_flags = links + alone
            elif extension.name.endswith(".threads"):
                compile_flags, link_flags = compile_flags + threads[0], links + threads[1]
            extension.extra_compile_args, extension.extra_link_args = compile_flags, link_flags

    def link_flags(self) -> list[str]:
        if self.targets("defined(__MINGW32__)"):  # Python does not look for the compiler's libraries on PATH.
            return ["-s", "-static"]
        # auditwheel tells glibc from musl by this link, which a module that calls nothing in libc would lose.
        return ["-Wl,--no-as-needed", "-lc", "-Wl,--as-needed"] if self.targets("defined(__linux__)") else []

    def thread_flags(self) -> tuple[list[str], list[str]]:
        """To compile, and to link. On macOS, a second OpenMP runtime in the process aborts it."""
        wanted = os.environ.get("FASTACT_OPENMP")
        if wanted != "0" and self.targets("defined(_WIN32)"):
            return ["-DFASTACT_WINDOWS_THREADS"], []
        if wanted is None and not self.targets("defined(__APPLE__)"):
            wanted = "1" if self.compiles("#include <omp.h>\n", ["-fopenmp"]) else "0"
        if wanted in (None, "0"):
            return [], []
        return ["-fopenmp"], ["-fopenmp", *["-ldl"] * self.targets("defined(__linux__)")]

    def targets(self, condition: str) -> bool:
        """Whether the preprocessor's `condition` holds for any architecture that is being built."""
        marker = b"fastact: the condition holds"
        built = self.compiles(f'#if {condition}\nextern "C" {{ char probe[] = "{marker.decode()}"; }}\n#endif\n', [])
        return bool(built) and marker in Path(built[0]).read_bytes()

    def compiles(self, code: str, flags: list[str]) -> Any:
        """The objects, or none. Optimising at link time would leave a probe's text unreadable."""
        probe = Path(self.build_temp, "probe.cpp")
        probe.parent.mkdir(parents=True, exist_ok=True)
        probe.write_text(code)
        plain = "/GL-" if self.compiler.compiler_type == "msvc" else "-fno-lto"
        try:
            return self.compiler.compile([str(probe)], output_dir=self.build_temp, extra_postargs=[plain, *flags])
        except CCompilerError:
            return []

    def build_extension(self, extension: Extension) -> None:
        """Runs Cython here, so that it too runs in parallel, under this extension's name."""
        (original,) = extension.sources
        source, generated = Path(original), Path(self.build_temp, f"{extension.name}.cpp")
        inputs = [original, *extension.depends]
        if not generated.exists() or generated.stat().st_mtime < max(map(os.path.getmtime, inputs)):
            if source.suffix == ".tp":
                source = generated.with_name(extension.name.rpartition(".")[2] + ".pyx")
                source.write_text(Tempita.sub(Path(original).read_text(), formulas=read_formulas()))
            options = ["--cplus", "-I.", "-X", DIRECTIVES, "--module-name", extension.name]
            self.spawn([sys.executable, "-m", "cython", *options, "-o", str(generated), str(source)])
        extension.sources = [str(generated)]
        super().build_extension(extension)
        extension.sources = [original]


EXTENSIONS = [] if os.environ.get("FASTACT_PURE_PYTHON") == "1" else kernel_extensions() + runtime_extensions()
if __name__ == "__main__":
    setup(ext_modules=EXTENSIONS, cmdclass={"build_ext": BuildExtensions})
