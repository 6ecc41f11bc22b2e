"""Small results remembered between runs. A cache can be deleted at any time."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wqgeo.core.publishing import publishing_file


@contextmanager
def cached_json(path: Path, settings: str, wanted: Collection[str] | None = None) -> Iterator[dict[str, Any]]:
    """Yield the entries that were saved under the same settings, and save them if their keys change.

    With `wanted`, the entries under other keys are stale, and are dropped.
    """
    stored = json.loads(path.read_text()) if path.exists() else {}
    entries = stored["entries"] if stored.get("settings") == settings else {}
    keys = set(entries)
    if wanted is not None:
        entries = {key: entries[key] for key in wanted if key in keys}
    yield entries
    if entries.keys() != keys:
        with publishing_file(path) as staging:
            staging.write_text(json.dumps({"settings": settings, "entries": entries}))
