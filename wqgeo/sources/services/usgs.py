"""Readings from the USGS Water Data API."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import requests

from wqgeo.config.observations import Observations
from wqgeo.config.services import Usgs
from wqgeo.core.errors import WqgeoError
from wqgeo.core.fingerprints import fingerprint
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.services.downloads import Incomplete, download_periods, end_of_this_month, fetch, iso, refuse_status
from wqgeo.sources.tables.layouts.usgs import PARAMETERS, feature_record

KEY_VARIABLE = "API_USGS_PAT"
PAGE_ROWS = 10_000


def _key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise WqgeoError(f"{KEY_VARIABLE} holds characters that no key has. Copy the key again.")
    return key


def _page(reply: requests.Response) -> dict[str, Any]:
    key = _key()
    advice = f"; a key in {KEY_VARIABLE} allows more requests" if reply.status_code == 429 and not key else ""
    if reply.status_code != 200:
        refuse_status(reply, (reply.text.replace(key, "…") if key else reply.text)[:200] + advice)
    try:
        page = json.loads(reply.content)
        page["features"]
    except (ValueError, KeyError, TypeError):
        raise Incomplete("the reply was cut short") from None
    return page


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """A redirect to another host must not carry the key."""
        super().rebuild_auth(prepared_request, response)
        if self.should_strip_auth(response.request.url, prepared_request.url):
            prepared_request.headers.pop("X-Api-Key", None)


def _download(session: requests.Session, service: Usgs, site: str, codes: list[str], first: int, stop: int) -> bytes:
    items = f"{service.server.rstrip('/')}/collections/{service.collection}/items"
    query = {
        "f": "json",
        "monitoring_location_id": site if "-" in site else f"USGS-{site}",
        "parameter_code": ",".join(codes),
        "time": f"{iso(first)}/{iso(stop - 1)}",  # both ends are included
        "limit": str(PAGE_ROWS),
    }
    records, seen = {}, set()
    url: str | None = f"{items}?{urlencode(query)}"
    while url:
        if url in seen:
            raise WqgeoError(f"{url}: the server's pages go round in a circle. Try again later.", "download_failed")
        seen.add(url)
        page = fetch(session, url, _page)
        for record in map(feature_record, page["features"]):
            # A feature's own id changes whenever its record is refreshed.
            key = tuple(str(record.get(name)) for name in ("parameter_code", "time_series_id", "time"))
            records[key] = record | {"monitoring_location_id": site, "id": None}
        following = next((link["href"] for link in page.get("links", []) if link.get("rel") == "next"), None)
        # Only the link's query is used, so the key goes to the configured server and into no file or message.
        pairs = [pair for pair in parse_qsl(urlsplit(following or "").query) if pair[0] != "api_key"]
        url = f"{items}?{urlencode(pairs)}" if following and page["features"] else None
    return json.dumps([records[key] for key in sorted(records)]).encode() if records else b""


def download_sites(
    source: Observations, start: int | None, end: int | None, downloads: Path
) -> tuple[Observations, list[SourceFile]]:
    """Fetch the source's readings, and return how to read the files."""
    service = source.usgs
    assert service is not None
    if start is None:
        raise WqgeoError("the USGS service needs a first date. Set cube.start, or `start` under `usgs`.")
    codes = sorted({name[:5] for name in source.variables or PARAMETERS})
    if wrong := [name for name in source.variables if not (len(name) >= 5 and name[:5].isdecimal())]:
        raise WqgeoError(f"'{wrong[0]}' is not a USGS parameter code. Write `variables: {{00300: dissolved_oxygen}}`.")
    span = (start, min(end or end_of_this_month(), end_of_this_month()))
    files = []
    with _Session() as session:
        if key := _key():
            session.headers["X-Api-Key"] = key
        for site in service.sites:
            folder = downloads / f"usgs-{fingerprint(service.server, service.collection, site, codes)[:8]}"
            download = partial(_download, session, service, site, codes)
            files += download_periods(folder, ".json", service, span, download, whole_years=True)
    return source.model_copy(update={"format": "usgs"}), files
