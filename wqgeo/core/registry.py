"""Named plug-ins that are imported only when they are used."""

from functools import cache
from pkgutil import resolve_name
from typing import Generic, TypeVar

from wqgeo.core.errors import WqgeoError, suggestion

Entry = TypeVar("Entry")

_resolve = cache(resolve_name)


class Registry(Generic[Entry]):
    """Maps names to ``module:attribute`` addresses."""

    def __init__(self, kind: str, addresses: dict[str, str]) -> None:
        self.kind = kind
        self.addresses = addresses

    @property
    def names(self) -> list[str]:
        return list(self.addresses)

    def load(self, name: str) -> Entry:
        if name not in self.addresses:
            raise WqgeoError(f"unknown {self.kind} '{name}'. {suggestion(name, self.addresses)}")
        return _resolve(self.addresses[name])
