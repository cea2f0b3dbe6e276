"""A pytest plugin that puts fastact.special's functions in the place of SciPy's, for another library's tests."""

from collections import Counter
from functools import wraps
from typing import Any

import scipy.special

from fastact import special

_served: Counter[str] = Counter()


def _counted(function: Any) -> Any:
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        _served[function.__name__] += 1
        return function(*arguments, **keywords)

    call.__module__ = "scipy.special"  # where pickle will look
    return call


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.write_line(f"fastact.special served {dict(_served)}")


vars(scipy.special).update({name: _counted(getattr(special, name)) for name in special.__all__})
