"""The tutorial, on generated files laid out like Victoria's."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from tutorials import TUTORIALS, run_page

import wqgeo

PAGE = TUTORIALS / "cube.md"
LEVELS = {
    "900001.turbidity": 10,
    "900002.turbidity": 20,
    "900002.dissolvedoxygendo": 8,
    "900002.salinityaselectricalconductivityec": 150,
    "900002.streamflow": 50,
    "900002.watertemperature": 15,
}


@pytest.fixture
def exports(tmp_path):
    """Three days: an ordinary one, one that is 1 higher and begins with a no-value code, and one of placeholders."""
    (folder := tmp_path / "victoria").mkdir()
    times = pd.date_range("2021-01-01", periods=3 * 96, freq="15min").strftime("%Y/%m/%d %H:%M:%S")
    for name, level in LEVELS.items():
        table = pd.DataFrame({"Date Time": times, "VALUE": np.repeat([level, level + 1.0, 0], 96)})
        table = table.assign(QUALITY=np.repeat([2, 50, 151], 96), COMMENT="")
        table.loc[96, "VALUE"] = -7999
        table.to_csv(folder / f"{name}.Raw_Data.csv.gz", index=False)
    (folder / "stations.csv").write_text("site,site name,lat,lon\n900001,UP,-37,147\n900002,,-37.5,147\n9,X,-38,147\n")
    return folder


def test_the_page_builds_the_cube(exports, monkeypatch):
    printed = run_page(PAGE, exports.parent)
    assert re.findall(r"\d+ errors, \d+ warnings", printed) == ["0 errors, 0 warnings", "0 errors, 1 warnings"]
    assert "every value is 0 where QUALITY is 151, so these may be no readings" in printed

    monkeypatch.chdir(exports.parent)
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    cube, daily = names["cube"], names["daily"]
    assert daily.to_dict("list") == {"900001": [10, 11], "900002": [20, 21]}
    assert (daily.index[0], cube.time[0]) == (pd.Timestamp("2021-01-01"), np.datetime64("2020-12-31T14"))
    assert cube.turbidity_count[:, 0].values.tolist() == [96, 95]
    others = cube[["dissolved_oxygen", "conductivity", "streamflow", "water_temperature"]].isel(time=0)
    assert others.sel(station="900002").to_array().values.tolist() == [8, 150, 50, 15]
    assert (cube.station_name.values.tolist(), cube.lat.values.tolist()) == (["UP", "900002"], [-37, -37.5])


def assert_the_draft_is_the_page_s(folder):
    draft = yaml.safe_load(wqgeo.init(folder).read_text())
    shown = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1])
    draft["observations"][0]["timezone"] = "+10:00"
    assert draft.pop("forecast")["targets"] == ["turbidity"]
    assert draft | {"timezone": "Australia/Melbourne"} == shown


def test_the_page_shows_the_draft_with_only_its_zones_changed(exports):
    assert_the_draft_is_the_page_s(exports)


def test_the_real_exports_give_the_same_draft(shared, tmp_path):
    (folder := tmp_path / "victoria").mkdir()
    for path in (shared / "data/victoria").iterdir():
        (folder / path.name).symlink_to(path)
    assert_the_draft_is_the_page_s(folder)
