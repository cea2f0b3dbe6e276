"""A user's Cython module, built outside the checkout against the .pxd that is installed."""

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import fastact as fa
from fastact.activations._exported import EXPORTED
from tests.support import VARIANTS, assert_same_bits, awkward_values, needs_compiled, normal, run_python
from tools import write_stubs

PAGE = Path(__file__).parents[1] / "docs" / "compiled.md"
COMPILER = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cl").split()[0]
pytestmark = [needs_compiled, pytest.mark.skipif(not shutil.which(COMPILER), reason="needs a C compiler")]

MODULE = """
# cython: boundscheck=False, wraparound=False, freethreading_compatible=True
cimport fastact
from cython.parallel cimport prange
from fastact cimport log_softmax_rows, softmax, softplus

cdef int dispatch_{kind}(int number, {kind}* x, {kind}* out, Py_ssize_t count, double a, double b) except -1 nogil:
{branches}

def call_{kind}(int number, {kind}[::1] x, {kind}[::1] out, Py_ssize_t count, double a=0, double b=0):
    with nogil:
        dispatch_{kind}(number, &x[0], &out[0], count, a, b)

def rows_{kind}({kind}[:, ::1] x, double beta):
    cdef Py_ssize_t i
    for i in prange(x.shape[0], nogil=True, num_threads=2):
        softplus(&x[i, 0], &x[i, 0], x.shape[1], beta)
        softmax(&x[i, 0], &x[i, 0], x.shape[1])

def logs_{kind}(const {kind}[:, ::1] x, {kind}[:, ::1] out):
    log_softmax_rows(&x[0, 0], &out[0, 0], x.shape[0], x.shape[1])
"""
BUILD = """
    import os, sys, Cython.Build, setuptools
    os.chdir(sys.argv[1])
    flags = ["-O0", "-fopenmp"] if sys.platform == "linux" else []
    modules = [setuptools.Extension("user", ["user.pyx"], extra_compile_args=flags, extra_link_args=flags)]
    modules = Cython.Build.cythonize(modules, include_path=[sys.argv[2]])
    setuptools.setup(ext_modules=modules, script_args=["build_ext", "-i"])
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    branches = "\n".join(
        f"    if number == {number}: return fastact.{name}(x, out, count{', a, b'[: 3 * len(export.parameters)]})"
        for number, (name, export) in enumerate(EXPORTED.items())
    )
    example = re.search(r"```cython\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    functions = [MODULE.format(kind=kind, branches=branches) for kind in ("float", "double")]
    (folder / "user.pyx").write_text("\n".join([*functions, example]))
    run_python(BUILD, str(folder), str(Path(fa.__file__).parents[1]))
    spec = importlib.util.spec_from_file_location("user", folder / f"user{sysconfig.get_config_var('EXT_SUFFIX')}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield module
    sys.modules.pop("user", None)


def for_type(user, name, array):
    return getattr(user, f"{name}_{'float' if array.itemsize == 4 else 'double'}")


def call(user, name, x, *numbers, out=None, count=None):
    out = np.full_like(x, 7) if out is None else out
    for_type(user, "call", x)(list(EXPORTED).index(name), x, out, len(x) if count is None else count, *numbers)
    return out


def test_the_pxd_is_what_the_catalogue_gives():
    assert Path(fa.__file__).with_suffix(".pxd").read_text() == write_stubs.pxd_source()


def test_every_export_has_the_bits_of_its_python_call(user, wide_dtype, compiled_backend, rng):
    x = np.concatenate([awkward_values(wide_dtype), normal(rng, 600, wide_dtype)])
    extremes = [fa.get("softplus", beta=2.0**-140), fa.get("threshold", threshold=0.1, value=1e30)]
    for name, export in EXPORTED.items():
        for activation in (one for one in VARIANTS + extremes if one.name == export.activation):
            function = activation.derivative if export.part else activation
            expected, numbers = (
                function(x, **export.choices),
                [activation.parameters[p.name] for p in export.parameters],
            )
            assert_same_bits(call(user, name, x, *numbers), expected)
            for count in (1, 3, 5):
                pieces = [call(user, name, x[i : i + count], *numbers) for i in range(0, 60, count)]
                assert_same_bits(np.concatenate(pieces), expected[:60])


@pytest.mark.parametrize("count", [0, 1, 3, 70, 1000])
@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_out_may_overlap_x_and_nothing_else_is_written(user, count, shift, wide_dtype, rng):
    memory = normal(rng, count + 4, wide_dtype)
    expected = memory.copy()
    expected[2 + shift :][:count] = fa.gelu(memory[2:][:count])
    call(user, "gelu", memory[2:], out=memory[2 + shift :], count=count)
    assert_same_bits(memory, expected)


def test_a_large_result_is_streamed_whole(user):
    x = np.linspace(-3, 3, 7_000_003, dtype=np.float32)
    assert_same_bits(call(user, "tanh", x, out=np.empty(len(x) + 1, x.dtype)[1:]), fa.tanh(x))


@pytest.mark.parametrize("length", [1, 2, 11, 300, 9000])
def test_rows_in_a_prange(user, length, wide_dtype, compiled_backend, rng):
    x = normal(rng, (37, length), wide_dtype)
    logs, expected = np.empty_like(x), fa.softmax(fa.softplus(x, 2))
    for_type(user, "logs", x)(x, logs)
    np.testing.assert_allclose(logs, fa.log_softmax(x), rtol=8 * np.finfo(wide_dtype).eps)
    for_type(user, "rows", x)(x, 2)
    np.testing.assert_allclose(x, expected, rtol=8 * np.finfo(wide_dtype).eps)


def test_the_example_in_the_docs(user, rng):
    x = normal(rng, (5, 30), np.float32)
    expected = fa.softmax(fa.leaky_relu(x, 0.2))
    user.attend(x)
    assert_same_bits(x, expected)


def test_bad_arguments_raise_before_anything_is_written(user):
    x = np.ones((4, 3))
    for fault, attempt in [
        ("beta must be finite and not zero", lambda: user.rows_double(x, 0)),
        ("negative_slope must be finite", lambda: call(user, "leaky_relu", x[0], np.nan, out=x[1], count=1)),
        ("min_val must not exceed max_val", lambda: call(user, "hard_tanh", x[0], 3, 2, out=x[1])),
        ("count must not be negative", lambda: call(user, "tanh", x[0], out=x[1], count=-1)),
    ]:
        with pytest.raises(ValueError, match=fault):
            attempt()
    assert (x == 1).all()


def test_it_works_in_a_process_that_chose_the_python_backend(user):
    code = """
        import sys, numpy as np
        sys.path.insert(0, sys.argv[1])
        import user
        user.rows_double(x := np.zeros((1, 2)), 1)
        print(*x[0])
    """
    assert run_python(code, str(Path(user.__file__).parent), FASTACT_BACKEND="python") == "0.5 0.5"
