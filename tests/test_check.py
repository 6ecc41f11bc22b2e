"""Each fault is planted in clean data, and must be the only warning."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import OXYGEN, RAIN, hours, rain_grid, snapshot, write_geotiff
from scipy.signal import lfilter

import wqgeo


def clean(days=400):
    random = np.random.default_rng(1)
    times = hours(6 * days, step="4h")
    slow = lfilter([0.1], [1, -0.98], random.normal(size=len(times))) + 2 * np.cos(2 * np.pi * times.day_of_year / 365)
    oxygen = 9 + slow + np.cos(2 * np.pi * (times.hour - 15) / 24) + random.normal(0, 0.05, len(times))
    return pd.DataFrame({"time": times, "station": "A", "do": oxygen.round(2)})


def report(project, table, **sections):
    project.write("readings.csv", table.to_csv(index=False))
    return wqgeo.check(project.configure(**sections))


def codes(result, *severities):
    return {
        finding["code"] for finding in result["findings"] if finding["severity"] in (severities or ("error", "warning"))
    }


def swapped(table):
    return table.assign(time=[t.replace(month=t.day, day=t.month) if t.day <= 12 else t for t in table.time])


def filled(table):
    return table.assign(do=table.do.mask(table.index % 200 < 15).interpolate())


FAULTS = {
    "none": (lambda table: table, set()),
    "none, in a short record": (lambda table: table[:400], set()),
    "none, sampled monthly": (lambda table: table[(table.time.dt.day == 1) & (table.time.dt.hour == 8)], set()),
    "swap": (swapped, {"day_month_swap"}),
    "swap, in a short record": (lambda table: swapped(table[:500]), {"day_month_swap"}),
    "fills": (filled, {"interpolated"}),
    "stuck": (lambda table: table.assign(do=table.do.mask(table.index.isin(range(500, 530)), 8)), {"stuck_sensor"}),
    "local time taken for utc": (lambda table: table.assign(time=table.time + pd.Timedelta("8h")), {"clock_offset"}),
    "percent taken for mg/L": (lambda table: table.assign(do=table.do * 10), {"suspect_units", "rejected"}),
    "zeros under one quality code": (
        lambda table: table.assign(do=table.do.mask(table.index % 50 == 0, 0), quality=1 + (table.index % 50 == 0)),
        {"placeholder_zeros"},
    ),
    "none, with zeros under the usual code": (
        lambda table: table.assign(do=table.do.mask(table.index % 50 == 0, 0), quality=1),
        set(),
    ),
    "two values": (lambda table: pd.concat([table, table[:1].assign(do=3)]), {"duplicates"}),
}


@pytest.mark.parametrize(("plant", "expected"), FAULTS.values(), ids=FAULTS)
def test_station_faults(project, plant, expected):
    assert codes(report(project, plant(clean()))) == expected


def test_coverage_gaps_and_windows(project):
    table = clean(100).drop(range(100, 220))
    table = pd.concat([table, table[:30].assign(station="brief"), table[:2]])
    result = report(project, table, forecast={"targets": "dissolved_oxygen", "horizon": "1D"})
    assert result == json.loads((project.out / "check.json").read_text())
    assert codes(result, "info") == {"gap", "duplicates"}
    record = result["coverage"][0]
    assert (record["coverage"], record["longest_gap_hours"], record["test_windows"]) == (0.8, 480, 115)
    assert {tuple(f["stations"]) for f in result["findings"] if f["code"] == "few_windows"} == {("brief",)}
    assert all(finding["place"] and finding["remedy"] for finding in result["findings"])


def showers(count):
    random = np.random.default_rng(0)
    return random.gamma(1, 1, count) * (random.random(count) < 0.1)


@pytest.mark.parametrize(
    ("depths", "units", "expected"),
    [
        (showers(2400), "mm", set()),
        (showers(2400) / 1000, "mm", {"suspect_units"}),
        (showers(2400).reshape(-1, 24).cumsum(1).ravel(), "mm", {"running_total"}),
        (showers(1200), "mm", {"frames_missing"}),
    ],
)
def test_rain_faults(project, depths, units, expected):
    project.write("stations.csv", "id,lon,lat\nA,10.5,50.5\n")
    rain_grid(depths, hours(len(depths)), units).to_netcdf(project.folder / "rain.nc")
    assert codes(report(project, clean(100), stations="stations.csv", grids={"precipitation": RAIN})) == expected


def test_frames_that_disagree_are_dated(project):
    project.write("stations.csv", "id,lon,lat\nA,10.5,50.5\n")
    for index, time in enumerate(hours(60, step="1D")):
        write_geotiff(project.folder / f"t/{time:%Y%m%d}.tif", np.ones((10, 12)), nodata=-1 if index < 41 else None)
    grids = {"precipitation": {"path": "t/{time:%Y%m%d}.tif", "units": "mm", "interval": "1D"}}
    (finding,) = report(project, clean(60), stations="stations.csv", grids=grids)["findings"]
    assert (finding["code"], "20210211.tif" in finding["message"]) == ("frames_disagree", True)


def test_check_reports_every_error_at_once_and_leaves_the_cube_alone(project, command):
    project.read(clean(30).to_csv(index=False))
    before = snapshot(project.out)
    project.write("stations.csv", "id,lon,lat\nA,10.5,50.5\nfar,12,50.5\n")
    project.write("b.csv", "time,station,do\n2021-01-01 00:00,far,8\n")
    project.write("c.csv", "time,station,do\n2021-01-01 00:00,A,oops\n")
    rain_grid(showers(720), hours(720)).to_netcdf(project.folder / "rain.nc")
    sources = [OXYGEN | {"path": ["readings.csv", "b.csv", "c.csv"]}, OXYGEN | {"path": "gone.csv"}]
    status, output, _ = command(
        "check", project.configure(observations=sources, stations="stations.csv", grids={"precipitation": RAIN})
    )
    result = json.loads((project.out / "check.json").read_text())
    assert (status, codes(result, "error")) == (2, {"missing_file", "bad_input", "station_off_grid"})
    assert ("c.csv" in output, len(result["coverage"])) == (True, 2)
    (project.out / "check.json").unlink()
    assert snapshot(project.out) == before


def test_a_misspelled_parameter_is_reported(project):
    source = OXYGEN | {"parameter": "what", "value": "do", "variables": {"O2": "dissolved_oxygen", "Tmep": "ph"}}
    (finding,) = report(project, clean(10).assign(what="O2"), observations=[source])["findings"]
    assert (finding["code"], finding["place"]) == ("no_readings", "ph")


def test_a_mistake_that_many_files_share_is_said_once(project):
    for day in range(1, 4):
        project.write(f"s/{day}.csv", f"time,station,do\n2021-01-0{day} 00:00,A,8\n")
    (finding,) = wqgeo.check(project.configure(observations=[OXYGEN | {"path": "s/*", "timezone": None}]))["findings"]
    assert finding["message"].endswith("has no time zone. Likewise 2.csv, 3.csv.")


@pytest.mark.parametrize(("listed", "severity"), [("A", "info"), ("A1", "warning")])
def test_a_longer_station_list_is_no_fault_unless_a_station_is_missing_from_it(project, listed, severity):
    project.write("stations.csv", f"id,lon,lat\n{listed},10.5,50.5\nidle,10.6,50.5\n")
    assert "unmatched_station" in codes(report(project, clean(10), stations="stations.csv"), severity)


def test_build_prints_the_warnings_every_time(project, command):
    project.write("readings.csv", swapped(clean()).to_csv(index=False))
    for _ in range(2):
        status, _, errors = command("build", project.configure())
        assert (status, "Warning: [day_month_swap]" in errors) == (0, True)
