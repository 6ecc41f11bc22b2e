"""Web services that readings and frames come from."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from wqgeo.config.fields import (
    Duration,
    Section,
    Several,
    Time,
)
from wqgeo.core.errors import listing
from wqgeo.core.steps import DAY


class Service(Section):
    """A web service. Its replies are kept as files, and fetched again while they may still change."""

    server: str
    """The address, such as `https://example.org/erddap`. A user name and password belong in `~/.netrc`."""
    start: Time | None = None
    """The first time to fetch. Default: `cube.start`; for ERDDAP, else where the dataset begins."""
    refresh: Duration = 600
    """The least time between two fetches of a period that has not settled."""
    settles_after: Duration = 90 * DAY
    """A period is fetched again until a copy is made this long after it ended."""

    # Neither message repeats the address, which may hold a secret.
    @classmethod
    def from_text(cls, text: str) -> Any:
        raise ValueError(f"expected `key: value` lines. The keys are {listing(cls.model_fields)}.")

    @field_validator("server")
    @classmethod
    def _no_secrets(cls, address: str) -> str:
        if not re.fullmatch(r"https?://[^\s@?#;]+", address):
            raise ValueError(
                "give a plain http:// or https:// address, with no password, token or query: it is shown in messages "
                "and saved with models. Put a login in ~/.netrc, and a USGS key in API_USGS_PAT."
            )
        return address


class Erddap(Service):
    """A dataset on an ERDDAP server."""

    dataset: str = Field(pattern=r"^[\w.-]+$")
    """The dataset's id on the server."""
    constraints: dict[str, str] = Field(default_factory=dict)
    """Which rows to fetch, as in `{station: A, "depth<=": 2}`; for a grid, a value of each further dimension."""


class Usgs(Service):
    """Sites in the USGS Water Data API."""

    server: str = "https://api.waterdata.usgs.gov/ogcapi/v1"
    """The address of the API. A key is read from the environment variable `API_USGS_PAT`."""
    sites: Several[str] = Field(min_length=1)
    """Site numbers, such as `01646500`."""
    collection: Literal["continuous", "daily"] = "continuous"
    """Sensor readings, or daily statistics."""
