"""What an axis is called, and the rule that two labelled axes pair by label or not at all."""

import re
from typing import Any, NamedTuple

import numpy as np

from fastact._frontend.dtypes import Array
from fastact._frontend.shapes import Key


class Labels(NamedTuple):
    """Of one axis. Either may be None."""

    dim: Any = None
    index: Any = None
    """A pandas Index, or a sequence."""

    def as_list(self) -> list[Any]:
        return list(self.index.tolist() if hasattr(self.index, "tolist") else self.index)

    def has_other_index(self, other: Labels) -> bool:
        if self.index is None or other.index is None or self.index is other.index:
            return False
        if hasattr(self.index, "equals") and hasattr(other.index, "equals"):
            return not self.index.equals(other.index)
        ours, theirs = self.as_list(), other.as_list()
        return len(ours) != len(theirs) or not all(map(_is_same_label, ours, theirs, strict=True))

    def has_other_dim(self, other: Labels) -> bool:
        return self.dim is not None and other.dim is not None and self.dim != other.dim

    def remembered(self) -> Labels:
        """A copy that cannot change, and that holds no pandas Index."""
        if self.index is None:
            return self
        index = np.fromiter(self.as_list(), object, len(self.index))
        index.flags.writeable = False
        return Labels(self.dim, index)


class Labelled:
    """Values with the labels that they came with, such as a bound parameter."""

    def __init__(self, values: Array, labels: tuple[Labels, ...]) -> None:
        self.values, self.labels = values, labels


def _is_same_label(a: Any, b: Any) -> bool:
    same = a is b or a == b
    return isinstance(same, bool | np.bool_) and bool(same or (a != a and b != b))  # pandas' NA compares to NA.


def is_named(dim: Any) -> bool:
    """xarray makes up names such as dim_0."""
    return not (isinstance(dim, str) and re.fullmatch(r"dim_\d+", dim))


def _dims_clash(
    key: Key, ours: Labels, our_axes: tuple[Labels, ...], theirs: Labels, their_axes: tuple[Labels, ...]
) -> bool:
    """An inner axis, such as that of a product, may have two names, unless one of them also lies elsewhere."""
    if not ours.has_other_dim(theirs):
        return False
    if isinstance(key, int):
        return True
    return any(
        is_named(one.dim) and one.dim in (axis.dim for axis in other)
        for one, other in ((ours, their_axes), (theirs, our_axes))
    )


class Pairs:
    """The labels of each key, from the first operand that has them."""

    def __init__(self) -> None:
        self._seen: dict[Key, list[tuple[str, Labels, tuple[Labels, ...]]]] = {}

    def add(self, name: str, keys: tuple[Key, ...], axes: tuple[Labels, ...]) -> None:
        for key, labels in zip(keys, axes, strict=False):
            for other_name, other, other_axes in self._seen.get(key, ()) if key is not None else ():
                differing = (
                    "dims"
                    if _dims_clash(key, labels, axes, other, other_axes)
                    else labels.has_other_index(other) and "labels"
                )
                if differing:
                    raise ValueError(
                        f"{name} and {other_name} have different {differing}; align them, or pass np.asarray({name})"
                    )
            self._seen.setdefault(key, []).append((name, labels, axes))

    def __getitem__(self, key: Key) -> Labels:
        seen = [labels for _, labels, _ in self._seen.get(key, ())] if key is not None else []
        return Labels(*(next((one[i] for one in seen if one[i] is not None), None) for i in (0, 1)))
