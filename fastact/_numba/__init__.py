"""fastact's functions inside numba.njit. Numba imports this through its hook, and fastact never does."""

from fastact._backends.selection import COMPILED


def register() -> None:
    if COMPILED:
        from fastact._numba import calls, functions  # noqa: F401  (importing them teaches Numba the types)

        calls.publish_symbols()
