"""Auditing a study's inputs."""

import json
import re
import tempfile
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import WqgeoError, listing, located
from wqgeo.core.findings import Finding, Findings
from wqgeo.core.publishing import locked, publishing_file
from wqgeo.cube.assembly import Inputs, find_inputs, plan_contents
from wqgeo.cube.audits.report import audit_cube
from wqgeo.cube.store import open_cube, write_cube
from wqgeo.windows.splits import DEFAULT_LOOKBACK, MIN_WINDOWS, split_rows, usable_windows
from wqgeo.workflows.panels import read_panel
from wqgeo.workflows.study import Location, Study

SEVERITIES = ("error", "warning", "info")


def _trial_cube(study: Study, inputs: Inputs, path: Path, findings: Findings) -> None:
    """Build a cube to audit. After a mistake, go on as far as the rest of the inputs allow."""
    contents = plan_contents(inputs, study.attributes, findings)
    merged = replace(inputs, files=[replace(file, duplicates="mean") for file in inputs.files])
    while True:
        try:
            write_cube(path, contents, donor=Path(study.cube))
            return
        except WqgeoError as error:
            if error.code == "duplicates" and inputs is not merged:
                inputs = merged
                contents = plan_contents(inputs, study.attributes, Findings(strict=False))
            elif len(contents.layers) > 1:
                contents = replace(contents, layers=contents.layers[:1])
            else:
                raise
            findings.error(error)


def _count_windows(study: Study, path: Path, coverage: list[dict[str, Any]], findings: Findings) -> None:
    """Add to each target's coverage how many windows each part of the split offers."""
    section, cube = study.forecast, open_cube(path, study.pipeline.forecast_step)
    records = {(record["variable"], record["station"]): record for record in coverage}
    for target in section.targets:
        panel = read_panel(cube, path, [target], [], study.pipeline.links)
        rows = split_rows(section.split, panel.axis, study.pipeline.zone)
        lookback, horizon = (
            count_steps(span, panel.axis.step) for span in (section.lookback or str(DEFAULT_LOOKBACK), section.horizon)
        )
        parts = {
            "training": (0, rows.validation),
            "validation": (rows.validation, rows.test),
            "test": (rows.test, rows.end),
        }
        for part, (first, stop) in parts.items():
            counts = usable_windows(panel, first, stop, lookback, horizon)[1].sum(axis=0).tolist()
            windows = {s: count for s, count in zip(panel.stations, counts, strict=True) if (target, s) in records}
            for station, count in windows.items():
                records[target, station][f"{part}_windows"] = count
            few = tuple(station for station, count in windows.items() if count < MIN_WINDOWS.get(part, 1))
            if few and stop > first:
                message = f"too few usable {part} windows at {listing(few)}."
                remedy = "Add readings, shorten forecast.horizon, or change forecast.split."
                findings.add(Finding("few_windows", "warning", target, message, remedy, few))


def _condensed(found: list[Finding]) -> list[Finding]:
    """Gravest first, with a mistake that many files share said once, and without the errors that only follow."""
    kinds: dict[object, list[Finding]] = defaultdict(list)
    for finding in sorted(found, key=lambda finding: SEVERITIES.index(finding.severity)):
        if finding.severity != "error" or finding.stations:
            kinds[finding].append(finding)
        elif finding.code != "no_readings" or not kinds:
            kinds[re.sub(r"^line \d+: |'.*?'", "", finding.message), finding.remedy].append(finding)
    return [
        replace(first, message=f"{first.message} Likewise {listing((Path(other.place).name for other in others), 5)}.")
        if others
        else first
        for first, *others in kinds.values()
    ]


def check(
    pipeline: Location = DEFAULT_FILE, *, out: Location | None = None, overrides: Overrides = ()
) -> dict[str, Any]:
    """Audit the inputs without changing the cube, and write ``check.json``.

    See `wqgeo.build` for the parameters.

    Returns
    -------
    dict
        `findings`, gravest first, each with a `code`, `severity`, `place`, `message`, `remedy` and the
        `stations` concerned; and `coverage`, with a record for each variable at each station that has it.
    """
    study = Study.open(pipeline, out, overrides)
    findings = Findings(strict=False)
    coverage: list[dict[str, Any]] = []
    study.cache.mkdir(parents=True, exist_ok=True)
    with locked(Path(study.cube)), tempfile.TemporaryDirectory(dir=study.cache) as scratch, findings.attempt():
        inputs = find_inputs(study.pipeline, study.locator, findings)
        _trial_cube(study, inputs, path := Path(scratch, "cube.zarr"), findings)
        audited, coverage = audit_cube(inputs, path)
        findings.found += audited
        if study.pipeline.forecast:
            with located(study.file):
                _count_windows(study, path, coverage, findings)

    ordered = _condensed(findings.found)
    text = json.dumps(
        {"findings": [asdict(finding) for finding in ordered], "coverage": coverage}, indent=1, ensure_ascii=False
    )
    with publishing_file(study.out / "check.json") as staging:
        staging.write_text(text, encoding="utf-8")
    return json.loads(text)
