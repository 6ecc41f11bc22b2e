"""Water classes."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import wqgeo
from wqgeo import WqgeoError
from wqgeo.config.thresholds import Standard
from wqgeo.products.classes import class_limits, classify

GB = class_limits(Standard(name="gb3838"), [])
PUBLISHED = dict(zip("ⅠⅡⅢⅣⅤ", ["I", "II", "III", "IV", "V"], strict=True)) | {"劣Ⅴ": "worse than V"}
CLEAN = {"ph": 7, "dissolved_oxygen": 9, "permanganate_index": 1, "ammonia_nitrogen": 0.1, "total_phosphorus": 0.01}


@pytest.mark.parametrize(
    ("change", "is_lake", "expected", "cause"),
    [
        ({"total_nitrogen": 30}, True, "I", ""),
        ({"total_phosphorus": 0.1}, False, "II", "total_phosphorus"),
        ({"total_phosphorus": 0.1}, True, "IV", "total_phosphorus"),
        ({"dissolved_oxygen": 5, "ammonia_nitrogen": 0.5}, False, "III", "dissolved_oxygen"),
        ({"dissolved_oxygen": 4.99, "permanganate_index": 7}, False, "IV", "dissolved_oxygen, permanganate_index"),
        ({"ph": 9.01}, False, "worse than V", "ph"),
    ],
)
def test_gb_3838(change, is_lake, expected, cause):
    values = pd.DataFrame([CLEAN | change], dtype="float32")
    assert classify(values, np.array([is_lake]), GB).iloc[0].tolist() == [expected, cause, "5 of 5"]


def test_missing_indicators_are_counted_and_none_gives_no_class():
    table = classify(pd.DataFrame({"dissolved_oxygen": [6.5, np.nan]}), np.zeros(2, bool), GB)
    assert (table.iloc[0].tolist(), table.iloc[1].isna().all()) == (["II", "dissolved_oxygen", "1 of 5"], True)


@pytest.mark.parametrize(
    "text",
    [
        "class,variable,min,max,water\ngood,dissolved_oxygen,8.5,,\ngood,ph,,8,lake\nfair,dissolved_oxygen,6,,\n",
        "Our limits\r\n\r\nClass;Variable;Min;Max;Water\r\ngood;Dissolved Oxygen;8,5;;\r\n"
        ";pH;;8;Lake\r\n\r\nGOOD;ph;2;;\r\nfair;dissolved_oxygen;6;;\r\n",
    ],
)
def test_a_users_standard(project, text):
    project.write("limits.csv", text)
    rows = ["A,9,8.5", "B,9,8.5", "C,8.4,7", "D,2,7"]
    project.write("readings.csv", "\n".join(["time,station,do,ph", *(f"2021-01-01 00:00,{row}" for row in rows)]))
    source = {"path": "readings.csv", "timezone": "UTC", "variables": {"do": "dissolved_oxygen", "ph": "ph"}}
    file = project.configure(observations=[source], standard={"path": "limits.csv", "lakes": "b"})
    stations = gpd.read_file(wqgeo.map(file) / "map.gpkg", layer="stations")
    assert stations["class"].tolist() == ["good", "fair", "fair", "worse than fair"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,variable,min\ngood,oxygen,8\n", "'oxygen' is unknown"),
        ("class,variable,min,max\ngood,ph,9,6\n", "line 2: ph needs"),
        ("class,variable,min,max\ngood,ph,,\nfair,ph,6,9\n", "ph needs"),
        ("class,variable,max,water\ngood,ph,8,sea\n", "no kind of water"),
        ("class,variable,max\n", "has no limits"),
    ],
)
def test_mistakes_in_a_standard(project, text, message):
    with pytest.raises(WqgeoError, match=message):
        class_limits(Standard.parse({"path": project.write("limits.csv", text)}), ["ph", "dissolved_oxygen"])


def test_one_class_in_several_spellings(project):
    text = "class,variable,min\nII,ph,7\nⅡ,dissolved_oxygen,6\nii.,salinity,1\nII+,ph,6\n"
    section = Standard.parse({"path": project.write("limits.csv", text)})
    assert class_limits(section, ["ph", "dissolved_oxygen", "salinity"])["class"].tolist() == ["II", "II", "II", "II+"]


def test_the_classes_that_cnemc_published(shared):
    headers = ["pH(无量纲)", "溶解氧(mg/L)", "高锰酸盐指数(mg/L)", "氨氮(mg/L)", "总磷(mg/L)"]
    table = pd.read_csv(shared / "data/cnemc/reservoirs_derived.csv")
    values = table[headers].apply(pd.to_numeric, errors="coerce").set_axis(list(CLEAN), axis=1)
    values = values[values.notna().all(axis=1) & table["水质类别"].isin(PUBLISHED)]
    expected = table["水质类别"][values.index].map(PUBLISHED)
    river, lake = (classify(values, np.full(len(values), flag), GB)["class"] == expected for flag in (False, True))
    # The feed does not say which limits a station has, and its reservoirs have both kinds.
    assert (len(values), (river | lake).sum()) == (1066, 1063)
    assert max(river.mean(), lake.mean()) < 0.85


def test_the_national_snapshot_from_its_file_to_the_map(shared, project):
    file = shared / "formats/samples/cnemc/2020-05-08.json"
    project.configure(observations=[{"path": str(file)}], cube={"steps": "4h"}, standard="gb3838")
    rows = json.loads(file.read_text(encoding="utf-8"))["tbody"]
    published = pd.Series({f"{row[0]}/{row[2]}": PUBLISHED.get(row[4]) for row in rows}).dropna()
    agrees = []
    for lakes in ([], "*"):
        folder = wqgeo.map(project.folder, overrides={"standard": {"name": "gb3838", "lakes": lakes}})
        stations = gpd.read_file(folder / "stations.geojson").set_index("station").query("class_indicators == '5 of 5'")
        agrees.append(stations["class"].eq(published).loc[stations.index.intersection(published.index)])
    assert (len(agrees[0]), (agrees[0] | agrees[1]).all(), 0.95 < agrees[0].mean() < 1) == (1296, True, True)
