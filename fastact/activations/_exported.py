"""The activations and derivatives that compiled code can call, by the names that they have there."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fastact.activations._catalogue import BY_NAME, names
from fastact.activations._definition import Definition, Parameter


class Export(NamedTuple):
    activation: str
    part: str
    """"" or "derivative"."""
    choices: dict[str, Any]
    """Compiled code passes only numbers, so each choice of formula has a name of its own."""

    @property
    def definition(self) -> Definition:
        return BY_NAME[self.activation]._definition

    @property
    def parameters(self) -> list[Parameter]:
        return [one for one in self.definition.parameters_of(self.part) if not one.choices]

    def kernel(self, is_general: bool) -> str:
        defaults = {one.name: one.default for one in self.definition.parameters}
        return self.definition.kernel(self.part, defaults | self.choices, is_general)

    def check(self, *numbers: float) -> None:
        """Raises what a call from Python would."""
        activation = BY_NAME[self.activation]
        values = dict(zip([one.name for one in self.parameters], numbers, strict=False))
        (activation.derivative if self.part else activation)(0.0, **values)


def export_name(definition: Definition, part: str, choices: Mapping[str, Any]) -> str:
    """The activation's name, or for a choice other than the default, that formula's."""
    name = definition.name
    if choices and (chosen := definition.kernel("", choices)) != Export(name, "", {}).kernel(False):
        name = chosen
    return f"{name}_{part}" if part else name


def _exports() -> Iterator[tuple[str, Export]]:
    for name in names():
        definition = BY_NAME[name]._definition
        variants = [{one.name: value} for one in definition.parameters for value in one.choices] or [{}]
        for choices in variants:
            for part in ("", "derivative"):
                yield export_name(definition, part, choices), Export(name, part, choices)


EXPORTED = dict(_exports())
