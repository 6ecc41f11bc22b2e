"""The files behind a source, wherever they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from wqgeo.config.grids import Grid
from wqgeo.config.observations import Observations
from wqgeo.config.services import Service
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import parse_moment
from wqgeo.sources.grids.cells import Box
from wqgeo.sources.paths import SourceFile, find_files


@dataclass(frozen=True)
class Locator:
    cache: Path
    downloads: Path
    zone: tzinfo
    skipped: frozenset[Path] = frozenset()

    def _files(self, patterns: Sequence[str], exclude: Sequence[str] = ()) -> list[SourceFile]:
        found = find_files(patterns, self.cache, exclude)
        if not (files := [file for file in found if file.path not in self.skipped]):
            raise WqgeoError("none of its files can be read. Repair them.")
        return files

    def _start(self, service: Service, start: int | None) -> int | None:
        return parse_moment(service.start, self.zone) if service.start else start

    def tables(self, source: Observations, start: int | None, end: int | None) -> tuple[Observations, list[SourceFile]]:
        """The files, and the settings to read them with. A service is asked for [start, end) only."""
        if source.erddap:
            from wqgeo.sources.services.tabledap import download_table

            return download_table(source, self._start(source.erddap, start), end, self.downloads)
        if source.usgs:
            from wqgeo.sources.services.usgs import download_sites

            return download_sites(source, self._start(source.usgs, start), end, self.downloads)
        return source, self._files(source.path, source.exclude)

    def grids(self, grid: Grid, start: int, end: int, box: Box | None) -> list[SourceFile]:
        if grid.erddap:
            from wqgeo.sources.services.griddap import download_grid

            return download_grid(grid, (self._start(grid.erddap, start) or start, end), box, self.downloads)
        return self._files(grid.path)
