"""The search parameters of each resource type, as listed in parameters.toml."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from clinreplay.core.packaged import packaged_toml
from clinreplay.fhir.resource import Resource, elements


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    paths: tuple[tuple[str, ...], ...]
    target: str = ""
    """The one type that a reference may point to."""
    system: str = ""
    """The one system that an element must have, as `phone` asks of `telecom`."""

    def values(self, resource: Resource) -> list[Any]:
        found: list[Any] = []
        for path in self.paths:
            if (top := resource.get(path[0])) is not None:
                found += [top] if len(path) == 1 and type(top) is not list else elements(resource, path)
        return [value for value in found if self.system in elements(value, ["system"])] if self.system else found

    def within(self, names: frozenset[str]) -> bool:
        """Whether it reads only these top-level elements."""
        return all(path[0] in names for path in self.paths)


def _parameter(name: str, definition: str) -> Parameter:
    definition, _, system = definition.removesuffix("]").partition("[")
    head, *paths = definition.split()
    kind, _, target = head.partition(":")
    return Parameter(name, kind, tuple(tuple(path.split(".")) for path in paths), target, system)


@cache
def _table() -> dict[str, dict[str, Parameter]]:
    table = packaged_toml(__file__, "parameters.toml")
    common = table.pop("any")
    return {
        kind: {name: _parameter(name, text) for name, text in (own | common).items()} for kind, own in table.items()
    }


def listed_types() -> frozenset[str]:
    """The types that can be searched and created whether or not a source holds any."""
    return frozenset(_table()) - {"other"}


def parameters_of(kind: str) -> dict[str, Parameter]:
    return _table().get(kind) or _table()["other"]


def main_date(kind: str) -> Parameter:
    """The date by which resources of this type are most often searched and sorted."""
    return next(parameter for parameter in parameters_of(kind).values() if parameter.kind == "date")
