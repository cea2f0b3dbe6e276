"""NumPy does not look for Ctrl-C during a call, so a long job is handed to it in stretches."""

from collections.abc import Iterator

#: A fraction of a second's work: in elements copied or selected, and in a product's multiplications.
ELEMENTS, MULTIPLICATIONS = 2**24, 2**33


def stretches(count: int, each: int, most: int = ELEMENTS) -> Iterator[slice]:
    """Slices that cover `count` items, which take `each` units of work apiece."""
    step = max(1, most // max(1, each))
    return (slice(start, start + step) for start in range(0, count, step))
