"""Importing, choosing a backend, the command line, types and stored objects."""

import inspect
import os
import pickle
import re
import shutil
import sys
import sysconfig
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastact as fa
from fastact import _stored
from fastact._backends.fallback import formulas
from tests.support import assert_same, needs_compiled, run_python
from tools import write_stubs

STORED = Path(__file__).with_name("stored")


def test_the_compiled_modules_are_there_unless_asked_otherwise():
    if os.environ.get("FASTACT_BACKEND"):
        assert fa.get_backend() == os.environ["FASTACT_BACKEND"]
    else:
        assert fa.get_backend() == fa.available_backends()[0] != "python"


def test_importing_loads_nothing_but_numpy_and_bfloat16_works_afterwards():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import fastact
        loaded = {name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names
        print(*sorted(name for name in loaded if "cython" not in name and name != "numpy"))
        import ml_dtypes
        print(y := fastact.relu(numpy.array([-1, 2], ml_dtypes.bfloat16)), y.dtype)
    """
    assert run_python(code).splitlines() == ["fastact", "[0 2] bfloat16"]


def test_the_environment_chooses_the_backend():
    assert run_python("import fastact; print(fastact.get_backend())", FASTACT_BACKEND="python") == "python"
    with pytest.raises(AssertionError, match="FASTACT_BACKEND 'gpu' is unknown"):
        run_python("import fastact", FASTACT_BACKEND="gpu")


@needs_compiled
def test_a_backend_that_the_cpu_lacks_is_refused():
    lacking = "avx2" if "neon" in fa.available_backends() else "neon"
    with pytest.raises(ValueError, match=f"'{lacking}' is not supported by this CPU; choose from .*baseline"):
        fa.set_backend(lacking)


def test_without_compiled_modules_it_warns_once_and_works(tmp_path):
    compiled = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(fa.__file__).parent, tmp_path / "fastact", ignore=compiled, copy_function=shutil.copyfile)
    code = """
        import sys, warnings
        sys.path.insert(0, sys.argv[1])
        sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
        with warnings.catch_warnings(record=True) as caught:
            import fastact as fa
        shares = fa.dense([1, 1], [[1, 1], [1, 1]], 0, "softmax")
        print(len(caught), *fa.available_backends(), fa.get_num_threads(), shares)
    """
    assert run_python(code, str(tmp_path), FASTACT_BACKEND="") == "1 python 1 [0.5 0.5]"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_the_gil_stays_off():
    code = "import sys, fastact as fa; [*map(fa.set_backend, fa.available_backends())]; print(sys._is_gil_enabled())"
    assert run_python(code) == "False"


def test_the_command_prints_a_live_table():
    lines = run_python("import runpy; runpy.run_module('fastact', run_name='__main__')").splitlines()
    assert f"backend {fa.get_backend()}, threads" in lines[0]
    assert len(lines[4:]) == 7
    assert all(float(line.split()[4]) <= 4 for line in lines[4:])


def test_the_stub_is_what_the_catalogue_gives():
    assert Path(fa.activations.__file__).with_suffix(".pyi").read_text() == write_stubs.source()


@pytest.mark.skipif(not write_stubs.TARGET.exists(), reason="needs the source tree")
@pytest.mark.peers
def test_a_type_checker_sees_the_real_parameters(tmp_path):
    pytest.importorskip("mypy")
    program = tmp_path / "program.py"
    program.write_text(
        "import fastact as fa\n"
        "fa.leaky_relu.backward([1], x=[1], negative_slope=0.2, at_zero=0); fa.softmax([1], temperature=2)\n"
        "fa.dense([1], [1], 0, fa.gelu); fa.get('elu')([1], alpha=2); fa.diagnose(fa.elu, [[1]])\n"
        "fa.gelu([1], alpha=2)\n"
        "fa.gelu([1], approximate='fast')\n"
    )
    code = "import sys, mypy.api; print(mypy.api.run(sys.argv[1:])[0])"
    report = run_python(code, str(program), "--follow-imports=silent", f"--python-executable={sys.executable}")
    assert [int(line.partition(".py:")[2].split(":")[0]) for line in report.splitlines() if ": error: " in line] == [
        4,
        5,
    ]


def test_format_1_pickles_still_open():
    """The file was written once, and is never made again."""
    stored = pickle.loads((STORED / "format_1.pickle").read_bytes())
    assert stored["plain"] is fa.gelu
    assert stored["bound"] == fa.get("hard_tanh", min_val=-2, max_val=[1, 3])
    assert stored["choice"].parameters == {"approximate": "tanh"}
    assert stored["derivative"](-1.0) == 0.25
    assert_same(stored["minmax"]([[2, 30]]), [[0.0, 1.0]])
    assert_same(stored["zscore"]([[3, 0]]), [[1.0, -2.0]])
    assert stored["zscore"].labels.tolist() == ["age", "height"]
    np.testing.assert_allclose(stored["sigmoidal"]([[3, 0]]), np.tanh([[0.5, -1]]))
    np.testing.assert_allclose(stored["log"].inverse([[0, 1]]), np.expm1([[0, 1]]))


def test_format_2_pickles_still_open():
    """The file was written once, and is never made again."""
    stored = pickle.loads((STORED / "format_2.pickle").read_bytes())
    frame = pd.DataFrame({"a": [-1.0], "b": [-1.0]})
    assert_same(stored["labelled"](frame), [[-0.5, -0.25]])
    with pytest.raises(ValueError, match="different labels"):
        stored["labelled"](frame[["b", "a"]])
    grid = xr.DataArray(np.ones((1, 2, 1)), {"lat": [10, 20], "lon": [5]}, ("time", "lat", "lon"))
    assert_same(stored["grid"](grid), [[[0.0], [-1.0]]])
    for other in (grid.isel(lat=[1, 0]), grid.rename(lon="depth")):
        with pytest.raises(ValueError, match="the scaler was fitted on"):
            stored["grid"](other)
    assert stored["normalizer"]([1, 3]).tolist() == [-1, 1]


def test_a_stored_parameter_beyond_a_newer_limit_still_opens():
    assert _stored.load_activation(1, "swish", {"beta": 1e200}).parameters == {"beta": 1e200}


def test_no_modules_import_each_other_in_a_circle():
    root, imports = Path(fa.__file__).parent, {}
    for path in (*root.rglob("*.py"), *root.rglob("*.pyx")):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
        found = re.findall(r"from (fastact[\w.]*) c?import \(?([\w, ]*)", path.read_text())
        imports[module] = [
            (package, name.split(" as ")[0].strip()) for package, names in found for name in names.split(",")
        ]
    graph = {
        module: {f"{package}.{name}" if f"{package}.{name}" in imports else package for package, name in pairs}
        for module, pairs in imports.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) > 40


@needs_compiled
def test_each_kernel_and_its_fallback_describe_themselves_alike():
    kernels = fa._runtime.dispatch.KERNELS
    assert len(kernels) > 90
    for name, kernel in kernels.items():
        names = tuple(inspect.signature(getattr(formulas, name)).parameters)
        assert names == kernel.inputs + kernel.parameters, name
        assert np.size(getattr(formulas, name)(*np.arange(len(names)) / 64 + 0.5)) == len(kernel.results), name


def test_a_pickle_from_the_future_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="format 99"):
        _stored.load_activation(99, "relu", {})
    with pytest.raises(ValueError, match="upgrade fastact"):
        _stored.load_scaler({"version": 99})
