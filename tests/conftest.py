import os

import ml_dtypes
import numpy as np
import pytest

import fastact as fa

os.environ.setdefault("MPLBACKEND", "agg")
COMPILED = fa.available_backends()[:-1]


@pytest.fixture(autouse=True)
def _restore_settings():
    chosen = fa.get_backend()
    yield
    fa.set_backend(chosen)
    fa.set_num_threads(None)


@pytest.fixture(params=fa.available_backends())
def backend(request):
    fa.set_backend(request.param)
    return request.param


@pytest.fixture(params=COMPILED)
def compiled_backend(request):
    fa.set_backend(request.param)
    return request.param


@pytest.fixture(params=[np.float32, np.float64, np.float16, ml_dtypes.bfloat16], ids=lambda kind: kind.__name__)
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(params=["float32", "float64"])
def wide_dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(20240229)
