"""What an audit has to say."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from wqgeo.core.errors import WqgeoError

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    code: str  # stable, for scripts
    severity: Severity  # an error stops a build
    place: str
    message: str
    remedy: str
    stations: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"[{self.code}] {self.place}: {self.message} {self.remedy}"


@dataclass
class Findings:
    """Collects findings. A strict one, as `build` has, raises errors instead."""

    strict: bool = True
    found: list[Finding] = field(default_factory=list)

    def add(self, finding: Finding) -> None:
        self.found.append(finding)

    def error(self, error: WqgeoError) -> None:
        if self.strict:
            raise error
        # Every message runs "place: what is wrong. What to do."
        place, _, rest = str(error).partition(": ")
        message, _, remedy = (rest or place).partition(". ")
        self.add(
            Finding(error.code, "error", place, f"{message.rstrip('.')}.", remedy or "Correct it.", error.stations)
        )

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Let an audit go on past a mistake in one part of the inputs."""
        try:
            yield
        except WqgeoError as error:
            self.error(error)
