"""Users' names stay text in every output, and decide no path."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from xml.etree import ElementTree

import geopandas as gpd
import pandas as pd
import pytest
import xarray as xr
from helpers import OXYGEN, Project, river

import wqgeo

MARK = "odd"  # in every name that would do harm if it were not text
STATIONS = (
    "../../odd",
    "=odd()",
    "</script><odd onload='1'>",
    "@odd\"; DROP TABLE stations; --'",
    r"$\odd{&%#_$|",
    "怀柔水库",
)
TITLE, LABEL, CLASS = "怀柔 (a+b)_1", r"=odd \odd{$1$} & <odd> 5%", "+odd<odd>"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("names")
    project = Project(root / "deep" / "project")
    river(30, stations=STATIONS)[0].to_csv(project.folder / "readings.csv", index=False)
    places = {"id": STATIONS, "name": STATIONS[::-1], "lon": [10 + n / 10 for n in range(6)], "lat": 50}
    pd.DataFrame(places).to_csv(project.folder / "stations.csv", index=False)
    project.write("limits.csv", f"class,variable,min\n{CLASS},dissolved_oxygen,0\n")
    project.configure(
        name=TITLE,
        stations="stations.csv",
        links={STATIONS[1]: STATIONS[2]},
        observations=[OXYGEN],
        standard="limits.csv",
        forecast={"targets": "dissolved_oxygen", "horizon": 2, "model": "persistence"},
        benchmark={"models": [{"name": "persistence", "label": LABEL}], "note": LABEL},
        alerts=[{"variable": "dissolved_oxygen", "below": 20}],
    )
    before = set(root.rglob("*"))
    for command in (wqgeo.backtest, wqgeo.forecast, wqgeo.map, wqgeo.analyze, wqgeo.benchmark):
        command(project.folder)
    folder = project.folder / "out" / TITLE
    assert {path for path in set(root.rglob("*")) - before if not path.is_relative_to(folder)} == {folder.parent}
    assert [path for path in folder.rglob("*") if MARK in path.name] == []
    return folder


def test_pages(out):
    class Page(HTMLParser):
        text = ""

        def handle_starttag(self, tag, attributes):
            assert MARK not in tag + str([name for name, _ in attributes])

        def handle_data(self, data):
            self.text += data

    for name in ("forecasts/latest/report.html", "map/map.html", "analysis/analysis.html"):
        page = Page()
        page.feed((out / name).read_text(encoding="utf-8"))
        assert [name for name in (*STATIONS, TITLE) if name not in page.text] == []


def test_no_cell_is_a_formula(out):
    guarded = set()
    for file in out.rglob("*.csv"):
        cells = {cell for row in csv.reader(file.read_text("utf-8-sig").splitlines()) for cell in row if MARK in cell}
        assert [cell for cell in cells if cell[0] in "=+-@"] == [], file
        guarded |= {file.name for cell in cells if cell[0] == "'"}
    assert guarded >= {"forecast.csv", "scores.csv", "skill.csv", "alerts.csv", "stations.csv", "summary.csv"}


def test_data_files_keep_the_names_exactly(out):
    latest, expected = out / "forecasts/latest", sorted(STATIONS)
    assert xr.load_dataset(latest / "forecast.nc").station.values.tolist() == expected
    assert sorted(row["station"] for row in json.loads((latest / "alerts.json").read_bytes())["alerts"]) == expected
    for layer in (gpd.read_file(out / "map/map.gpkg", layer="stations"), gpd.read_file(latest / "stations.geojson")):
        assert (layer.station.tolist(), sorted(layer.name), set(layer["class"])) == (expected, expected, {CLASS})
        assert layer.dissolved_oxygen_skill.notna().all()


def test_styles_hold_no_names_and_charts_hold_them_as_text(out):
    with closing(sqlite3.connect(out / "map/map.gpkg")) as package:
        styles = [style for (style,) in package.execute("SELECT styleQML FROM layer_styles")]
    assert [(ElementTree.fromstring(style).tag, MARK in style) for style in styles] == [("qgis", False)] * 5
    assert LABEL in "".join(ElementTree.parse(out / "benchmark/strict/leads.svg").getroot().itertext())


def test_tables_for_papers(out):
    latex, markdown = ((out / f"benchmark/strict/tables.{kind}").read_text(encoding="utf-8") for kind in ("tex", "md"))
    assert latex.count(r"=odd \textbackslash{}odd\{\$1\$\} \& $<$odd$>$ 5\%") == latex.count("=odd") >= 2
    assert r"怀柔 (a+b)\_1" in latex
    assert (r"=odd \\odd{\$1\$} \& \<odd\> 5%" in markdown, re.search(r"(?<!\\)<odd", markdown)) == (True, None)


@pytest.mark.parametrize("name", ["../x", "=cmd()", "</script>", 'a"b', "/x", ".."])
def test_a_pipeline_name_that_is_no_plain_folder_name_is_refused(project, name):
    with pytest.raises(wqgeo.WqgeoError, match="cannot name a folder"):
        wqgeo.map(project.configure(name=name))
    assert [path.name for path in project.folder.parent.rglob("*")] == ["project", "pipeline.yaml"]
