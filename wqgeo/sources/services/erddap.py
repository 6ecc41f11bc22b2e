"""ERDDAP: what tabledap and griddap share."""

import csv
import html
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import numpy as np
import requests

from wqgeo.config.services import Erddap
from wqgeo.core.errors import WqgeoError, suggestion
from wqgeo.core.fingerprints import fingerprint
from wqgeo.sources.services.downloads import Incomplete, asked_url, cached_file, fetch, refuse_status

ENCODING = "iso-8859-1"


class TooMuchData(WqgeoError):
    """The server wants a shorter period."""


@dataclass
class Entry:
    """A variable or a dimension of a dataset."""

    kind: str
    data_type: str
    value: str
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def range(self) -> tuple[float, float] | None:
        ends = [float(text) for text in self.attributes.get("actual_range", "nan").split(",")]
        return None if np.isnan(ends).any() else (min(ends), max(ends))


def content(reply: requests.Response) -> bytes:
    """A reply's bytes; none if no rows match, which is a normal outcome."""
    if reply.status_code != 200:
        if "no matching results" in reply.text:
            return b""
        said = re.search(r'message="(.*)";', reply.text, re.DOTALL)
        message = said[1] if said else html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", reply.text))
        if reply.status_code in (408, 413):
            raise TooMuchData(
                f"{asked_url(reply)}: the server refuses so much data. Ask for fewer variables or a smaller area."
            )
        refuse_status(reply, message)
    return reply.content


def csv_rows(reply: requests.Response) -> list[list[str]]:
    text = content(reply).decode(ENCODING)
    rows = [row for row in csv.reader(io.StringIO(text)) if row]
    # An error that comes after streaming has begun cannot change the status.
    is_cut = not text.endswith("\n") or "\nError {" in text or len({len(row) for row in rows}) > 1
    if reply.status_code == 200 and is_cut:
        raise Incomplete("the reply was cut short")
    return rows


def csv_bytes(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


@dataclass
class Dataset:
    service: Erddap
    session: requests.Session
    downloads: Path

    def url(self, protocol: str, extension: str, query: str) -> str:
        # Some servers answer a raw `>` with status 500.
        return (
            f"{self.service.server.rstrip('/')}/{protocol}/{self.service.dataset}.{extension}?{quote(query, '&=,:()')}"
        )

    def folder(self, *query: object) -> Path:
        return self.downloads / f"{self.service.dataset}-{fingerprint(self.service.server, *query)[:8]}"

    def listing(self, name: str, url: str) -> list[list[str]]:
        """A table about the dataset, which never settles."""
        path = self.folder() / f"{name}.csv"
        cached_file(path, self.service, np.inf, lambda: csv_bytes(fetch(self.session, url, csv_rows)))
        return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8"))))

    def entries(self) -> dict[str, Entry]:
        url = f"{self.service.server.rstrip('/')}/info/{self.service.dataset}/index.csv"
        rows = self.listing("info", url)
        if not rows or len(rows[0]) != 5:
            raise WqgeoError(f"{url} is not ERDDAP's description of a dataset. `server` should end in /erddap.")
        entries = {
            name: Entry(kind, data_type, value)
            for kind, name, _, data_type, value in rows
            if kind in ("variable", "dimension")
        }
        for kind, name, attribute, _, value in rows:
            if kind == "attribute" and name in entries:
                entries[name].attributes[attribute] = value
        return entries

    def require(self, name: str, entries: dict[str, Entry]) -> Entry:
        if name not in entries:
            raise WqgeoError(
                f"the dataset {self.service.dataset} has no variable '{name}'. {suggestion(name, entries)}"
            )
        return entries[name]
