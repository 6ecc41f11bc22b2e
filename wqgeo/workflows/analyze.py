"""Describing a study's series."""

from pathlib import Path

import pandas as pd

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.config.pipeline import USUAL_SPLIT
from wqgeo.core.errors import located
from wqgeo.core.publishing import publishing
from wqgeo.core.spreadsheets import write_csv
from wqgeo.cube.store import measured_variables, open_cube
from wqgeo.products.analysis_page import Analysis, write_analysis_page
from wqgeo.products.drawing import plain_text
from wqgeo.products.tables import labelled
from wqgeo.windows.splits import split_rows
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.panels import all_series, find_station, read_panel
from wqgeo.workflows.study import Items, Location, Study, listed


def analyze(
    pipeline: Location = DEFAULT_FILE,
    *,
    variables: Items = None,
    stations: Items = None,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> Path:
    """Write ``analysis.html`` and each station's figures as ``stations.csv``, and return their folder.

    Parameters
    ----------
    variables
        Those that get a chapter. Default: the forecast's and the benchmark's targets, or else all.
    stations
        Those that are drawn singly. Default: for each variable, the three with the most values.
    """
    study = Study.open(pipeline, out, overrides, cube)
    update_cube(study)
    settings = study.pipeline
    dataset = open_cube(study.cube, settings.forecast_step, chunks=None)
    targets = [*(settings.forecast.targets if settings.forecast else ()), *settings.benchmark.targets]
    with located(study.file):
        chosen = listed(variables) or targets or measured_variables(dataset)
        panel = read_panel(dataset, study.cube, chosen, all_series(dataset), settings.links)
        rows = split_rows(settings.forecast.split if settings.forecast else USUAL_SPLIT, panel.axis, settings.zone)
    with located("--stations"):
        analysis = Analysis(
            panel, rows, [find_station(name, panel.stations) for name in dict.fromkeys(listed(stations))]
        )

    folder = study.out / "analysis"
    with publishing(folder) as staging, plain_text():
        write_analysis_page(staging / "analysis.html", dataset, analysis, settings.zone, settings.benchmark.note)
        table = pd.concat({name: analysis.by_station(name) for name in panel.targets}, names=["variable"])
        write_csv(labelled(table.reset_index(), dataset), staging / "stations.csv")
    return folder
