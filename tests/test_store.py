"""An update equals a rebuild."""

import pandas as pd
import pytest
import xarray as xr
from helpers import hours, rain_grid, river, river_project, snapshot

import wqgeo
from wqgeo import WqgeoError


def edit_readings(change):
    def edit(project):
        path = project.folder / "readings.csv"
        change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)

    return edit


def with_row(*cells):
    return edit_readings(lambda table: pd.concat([table, pd.DataFrame([cells], columns=table.columns)]))


CHANGES = {
    "a new day": with_row("2021-10-29 00:00:00", "B", "7", "9"),
    "a late reading": with_row("2021-02-01 01:00:00", "B", "1", "9"),
    "an earlier start": with_row("2020-12-30 01:00:00", "B", "1", "9"),
    "a new station": with_row("2021-02-01 01:00:00", "A", "1", "9"),
    "a revised value": edit_readings(lambda table: table.assign(do=table.do.mask(table.index == 900, "3"))),
    "removed rows": edit_readings(lambda table: table[~table.time.str.startswith("2021-05")]),
    "revised rain": lambda project: river(300, seed=1)[1].to_netcdf(project.folder / "rain.nc"),
    "a moved station": lambda project: project.write("stations.csv", "id,lon,lat\n007,10.1,50.1\nB,10.65,50.45\n"),
    "quality limits": lambda project: project.configure(quality={"dissolved_oxygen": {"min": 8}}),
    "quality off": lambda project: project.configure(quality="off"),
    "another zone": lambda project: project.configure(timezone="Asia/Tokyo"),
    "other steps": lambda project: project.configure(cube={"steps": ["4h", "7D"]}),
}


def groups(path):
    return xr.open_datatree(path, engine="zarr").load()


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_update_equals_a_rebuild(tmp_path, change):
    project = river_project(tmp_path, days=300)
    before = groups(wqgeo.build(project.folder))
    change(project)
    updated = groups(wqgeo.build(project.folder))
    xr.testing.assert_identical(updated, groups(wqgeo.build(project.folder, out=tmp_path / "fresh")))
    assert not updated.equals(before)


def test_only_changed_blocks_are_written(tmp_path):
    project = river_project(tmp_path, days=300)
    cube = wqgeo.build(project.folder)
    chunks = [cube / "4h" / "dissolved_oxygen" / f"c.{block}.0" for block in range(3)]
    before = [chunk.stat().st_ino for chunk in chunks]
    CHANGES["a late reading"](project)
    wqgeo.build(project.folder)
    assert [chunk.stat().st_ino == inode for chunk, inode in zip(chunks, before, strict=True)] == [False, True, True]


def test_row_order_and_file_splits_do_not_matter(tmp_path):
    project = river_project(tmp_path, days=200)
    whole = project.build("1D")
    shuffled = pd.read_csv(tmp_path / "readings.csv", dtype=str).sample(frac=1, random_state=0)
    project.write("parts/a.csv", shuffled[:2000].to_csv(index=False))
    project.write("parts/b.csv", shuffled[1900:].to_csv(index=False))
    xr.testing.assert_equal(
        project.build("1D", observations=[project.settings["observations"][0] | {"path": "parts/*"}]), whole
    )


def test_a_failure_part_way_keeps_the_old_cube(project):
    project.span(end="2021-12-31T00:00")
    rain_grid(1, hours(4)).to_netcdf(project.folder / "rain1.nc")
    project.rain(None, path="rain*.nc")
    before = snapshot(project.out)
    rain_grid(1, hours(4, "2021-12-01"), "furlongs/parsec").to_netcdf(project.folder / "rain2.nc")
    with pytest.raises(WqgeoError, match=r"rain2\.nc"):
        project.build()
    assert snapshot(project.out) == before


def test_a_cube_that_began_with_one_step_keeps_its_times_and_labels(project):
    project.read("time,station,do\n2021-01-01 00:00,A,1\n2021-01-01 00:00,B,2\n")
    later = "time,station,do\n2021-01-01 08:00,B,20\n2021-01-01 08:00,A,10\n"
    for name in ("readings2.csv", "readings3.csv"):
        project.write(name, later)
        cube = project.build(observations=[project.settings["observations"][0] | {"path": "readings*.csv"}])
        assert list(cube.time.values) == list(hours(3, step="4h"))
        assert cube.dissolved_oxygen.fillna(0).values.T.tolist() == [[1, 0, 10], [2, 0, 20]]


def test_blocks_do_not_outlive_the_code_that_built_them(project, monkeypatch):
    before = project.read("time,station,do\n2021-01-01 00:00,A,1\n")
    chunk = project.out / "cube.zarr/4h/dissolved_oxygen/c.0.0"
    kept = project.folder / "kept"
    kept.hardlink_to(chunk)
    monkeypatch.setattr("wqgeo.cube.store.builder_digest", lambda: "a later version")
    xr.testing.assert_equal(project.build(), before)
    assert not chunk.samefile(kept)
