"""The real data sets. These tests skip unless WQGEO_TEST_DATA names their folder."""

import numpy as np
import pandas as pd
import pytest
import suite
import xarray as xr
from helpers import PACKAGE

import wqgeo

BEIJING = PACKAGE.parent / "pipelines/beijing.yaml"


def repaired_beijing(shared):
    """Overrides that point the shipped pipeline at the repaired files."""
    folder = shared / "data/beijing"
    table = {"path": str(folder / "do_dates_repaired.csv"), "variables": {"do_mg_l": "dissolved_oxygen"}}
    return {
        "observations": [table | {"keep": "interpolated == 0"}],
        "grids.precipitation.path": folder / "precip_2019_2021.nc",
    }


def codes(report, severities=("error", "warning")):
    return {finding["code"] for finding in report["findings"] if finding["severity"] in severities}


@pytest.fixture(scope="module")
def beijing_out(shared, tmp_path_factory):
    """One output folder, so that the release is unpacked once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BEIJING_DATA", str(shared / "data/beijing"))
        yield tmp_path_factory.mktemp("beijing")


def test_the_beijing_release_gives_the_repaired_data(shared, beijing_out, tmp_path):
    release = wqgeo.build(BEIJING, out=beijing_out)
    repaired = wqgeo.build(BEIJING, out=tmp_path, overrides=repaired_beijing(shared))
    for step in ("4h", "8h", "1D"):
        xr.testing.assert_allclose(
            *(wqgeo.open_cube(path, step).drop_vars("spatial_ref") for path in (release, repaired)), atol=1e-3
        )

    expected = pd.read_csv(shared / "suite/beijing.csv", index_col="time", parse_dates=True).tz_localize(None)
    oxygen = wqgeo.open_cube(release).dissolved_oxygen.to_pandas().loc[expected.index, expected.columns]
    np.testing.assert_allclose(oxygen, expected, atol=1e-4)
    rates = xr.open_dataset(shared / "data/beijing/precip_2019_2021.nc").precipitation
    local_day = rates.sel(time=slice("2021-07-11T16:00", "2021-07-12T12:00"))
    daily = wqgeo.open_cube(release, "1D").swap_dims(time="local_time").precipitation.sel(local_time="2021-07-12")
    np.testing.assert_allclose(daily, 4 * local_day.sum("time", skipna=False), rtol=1e-5)
    assert daily.max() > 50


def test_check_finds_the_defects_of_the_beijing_release(shared, beijing_out):
    defects = {"day_month_swap", "interpolated", "frames_disagree", "clock_offset"}
    assert not codes(wqgeo.check(BEIJING, out=beijing_out)) & defects
    assert not codes(wqgeo.check(BEIJING, out=beijing_out, overrides=repaired_beijing(shared))) & defects
    repairs = ["observations.0.time_format", "observations.0.drop_interpolated", "grids.precipitation.end", "cube.end"]
    report = wqgeo.check(
        BEIJING, out=beijing_out, overrides=dict.fromkeys(repairs) | {"observations.0.timezone": "UTC"}
    )
    assert codes(report) >= defects
    assert "2022-01-01 00_00_00.tif" in next(f["message"] for f in report["findings"] if f["code"] == "frames_disagree")


ONE = {"station": {"id": "one"}}
CHINA = ONE | {"timezone": "+08:00"}
VICTORIA = {
    "turbidity": "turbidity",
    "dissolvedoxygendo": "dissolved_oxygen",
    "watertemperature": "water_temperature",
    "salinityaselectricalconductivityec": "conductivity",
    "streamflow": "streamflow",
}

# The sources, the step, and a variable to look at.
FOLDERS = {
    "victoria": (
        [
            {
                "path": f"{{station}}.{word}.*.gz",
                "timezone": "+10:00",
                "variables": {"VALUE": name},
                "keep": "QUALITY < 150",
            }
            for word, name in VICTORIA.items()
        ],
        "4h",
        "turbidity",
    ),
    "neon": (
        [{"path": "aquatics*", "variables": {"oxygen": "dissolved_oxygen", "temperature": "water_temperature"}}],
        "1D",
        "dissolved_oxygen",
    ),
    "selke": ([{"path": "nitrate_daily.csv", "variables": {"nitrate_n_mg_l": "nitrate"}}], "1D", "nitrate"),
    "qiantang": (
        [CHINA | {"path": "zhakou_2020_2023.csv", "variables": {"pH": "ph", "O2": "dissolved_oxygen"}}],
        "4h",
        "ph",
    ),
    "qiantang 2020": (
        [CHINA | {"path": "zhakou_2020.csv", "variables": {"氨氮": "ammonia_nitrogen", "电导率": "conductivity"}}],
        "4h",
        "ammonia_nitrogen",
    ),
    "sf_delta": ([{"path": "{station}_Chlor*.gz", "variables": {"32316": "chlorophyll"}}], "1h", "chlorophyll"),
    "cnemc snapshots": ([{"path": "daily_json.tar.gz/*/*.json"}], "4h", "total_phosphorus"),
    "cnemc by name": ([{"path": "water_quality_by_name.tar.gz/*/云南省/**/*.csv"}], "1D", "total_phosphorus"),
    "cnemc reservoirs": ([{"path": "reservoirs_derived.csv"}], "1D", "total_phosphorus"),
    "baffle": (
        [ONE | {"path": "*.csv", "timezone": "+10:00", "variables": {"Temp_degC": "water_temperature"}}],
        "1h",
        "water_temperature",
    ),
    "erddap table": ([ONE | {"path": "*.csv.gz"}], "1h", "water_temperature"),
    "erddap netcdf": ([{"path": "*.nc"}], "1h", "water_temperature"),
    "wastewater": (
        [
            ONE
            | {
                "path": "*.gz",
                "timezone": "Europe/Amsterdam",
                "time_format": "%d-%m-%y %H:%M",
                "variables": ["NH4_infl"],
            }
        ],
        "10min",
        "NH4_infl",
    ),
    "benchmarks ett": ([{"path": "ETTh1.csv", "timezone": "UTC", "variable": "load"}], "1h", "load"),
    "benchmarks illness": ([{"path": "national_illness.csv", "timezone": "UTC", "variable": "count"}], "7D", "count"),
    "benchmarks exchange": ([{"path": "exchange_rate.csv", "timezone": "UTC", "variable": "rate"}], "1D", "rate"),
}
CATALOGUES = {
    "victoria": "stations.csv",
    "neon": "stations.csv",
    "selke": "stations.csv",
    "sf_delta": "Cont_chla_station_coord.xlsx",
}


@pytest.mark.parametrize("name", FOLDERS)
def test_every_folder_builds_and_shows_no_swap(shared, project, name):
    sources, step, variable = FOLDERS[name]
    folder = shared / "data" / name.split()[0]
    catalogue = (
        {"path": str(folder / CATALOGUES[name]), "id": "CDEC code" if name == "sf_delta" else None}
        if name in CATALOGUES
        else None
    )
    observations = [source | {"path": str(folder / source["path"])} for source in sources]
    cube = project.build(observations=observations, stations=catalogue, cube={"steps": [step]})
    assert cube[variable].count() > 300
    assert cube.lon.notnull().all() or not catalogue
    assert "day_month_swap" not in codes(wqgeo.check(project.folder))

    # The suite's tables were made from the same files by other code.
    if (table := shared / f"suite/{name}.csv").exists():
        expected = pd.read_csv(table, index_col="time", parse_dates=True).tz_localize(None)
        ours = cube[variable].to_pandas().reindex(expected.index)
        ours = ours.to_numpy() if name == "qiantang" else ours[expected.columns].to_numpy()
        assert np.isclose(ours, expected, atol=2e-4, rtol=1e-5)[expected.notna()].mean() > 0.999


def test_a_broken_header_is_named_as_the_cause(shared, project):
    source = CHINA | {
        "path": str(shared / "data/qiantang/broken_header_2021.csv"),
        "variables": {"Turbidity": "turbidity"},
    }
    with pytest.raises(wqgeo.WqgeoError, match=r"line 2: has more cells than the header's 10.*run together"):
        project.build(observations=[source])


@pytest.mark.parametrize("labels", [False, True])
def test_selke_builds_and_backtests(shared, project, labels):
    folder = shared / "data/selke"
    grid = {"path": str(folder / "grid_2000_2015.nc"), "interval": "1D", "timezone": "Europe/Berlin"}
    nested = {"silberhuette": 1, "meisdorf": [1, 2], "hausneindorf": [1, 2, 3]}
    cube = project.build(
        timezone="Europe/Berlin",
        stations=str(folder / "stations.csv"),
        catchments={"path": grid["path"], "variable": "subcatchment", "labels": nested} if labels else None,
        observations=[{"path": str(folder / "nitrate_daily.csv"), "variables": {"nitrate_n_mg_l": "nitrate"}}],
        grids={name: grid | {"variable": name} for name in ("precipitation", "air_temperature")},
        cube={"steps": ["1D", "7D"], "start": "2011-01-01", "end": "2016-01-01"},
        forecast={
            "targets": "nitrate",
            "horizon": "10D",
            "model": {"name": "xfmnet", "epochs": 1, "batches_per_epoch": 20},
        },
    )
    assert cube.catchment_precipitation.notnull().all()
    assert cube.catchment_air_temperature.notnull().all()
    source = xr.open_dataset(grid["path"]).sel(time=slice("2011", "2015"))
    if labels:
        expected = source.precipitation.where(source.subcatchment <= 2).mean(["y", "x"])
        np.testing.assert_allclose(cube.catchment_precipitation.sel(station="meisdorf"), expected, atol=2e-3)
    else:
        scores = wqgeo.backtest(project.folder, models="xfmnet,mean", every="3D")
        crps = scores.query("station == 'all' and lead == 'all' and metric == 'crps'").groupby("model").value.first()
        assert crps["xfmnet"] < crps["mean"]


def test_a_shortened_xfmnet_beats_the_naive_forecast_on_beijing(shared, tmp_path):
    naive = pd.read_csv(shared / "suite/anchors.csv").set_index(["task", "peer"]).crps["beijing", "naive"]
    assert suite.score(shared, "beijing", tmp_path, {"name": "seasonal_naive"}, settings=suite.VARIANTS["peer"])[
        "crps"
    ] == pytest.approx(naive, rel=0.02)
    assert suite.score(shared, "beijing", tmp_path, {"name": "xfmnet", "epochs": 3})["crps"] < naive
