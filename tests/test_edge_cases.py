"""Inputs of kinds that other libraries have got wrong, with the exact values from mpmath."""

import json
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import fastact as fa
from tests.support import assert_within_ulp

CASES = json.loads(Path(__file__).with_name("edge_cases.json").read_text())


def expand(values):
    if isinstance(values, dict):
        values = [value for value, count in values["runs"] for _ in range(count)]
    return np.array(values, float)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['call']}: {case['kind']}")
def test_edge_case(case, backend):
    x = expand(case["x"]).astype(case["dtype"])
    result = np.ravel(attrgetter(case["call"])(fa)(x, **case["params"]))
    assert result.dtype == x.dtype
    assert_within_ulp(result, expand(case["expected"]), 1 if x.itemsize == 2 else 4)
