"""The installed release."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

VERSION = version("wqgeo")

BUILDING_FOLDERS = ("core", "config", "sources", "geo", "cube")


@cache
def builder_digest() -> str:
    """Changes with the code that builds cubes, so that no block or cache outlives a fix to it."""
    package = Path(__file__).parent.parent
    files = sorted(file for folder in BUILDING_FOLDERS for file in (package / folder).rglob("*.py"))
    return hashlib.sha256(b"".join([VERSION.encode(), *(file.read_bytes() for file in files)])).hexdigest()
