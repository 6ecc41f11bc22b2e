"""Models from raw files to a published forecast. `test_model_contract` tries every model on arrays."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import TINY_XFMNET, river, river_project

import wqgeo
from wqgeo import WqgeoError

SMALL = {
    "auto": {"name": "auto", "effort": 0.1},
    "xfmnet": TINY_XFMNET,
    "stgcn": {"name": "stgcn", "epochs": 1, "batches_per_epoch": 3, "fill": "linear"},
}
AS_OF = pd.Timestamp("2021-02-20")
SETTINGS = {"targets": ["dissolved_oxygen", "water_temperature"], "inputs": ["catchment_precipitation"], "lookback": 16}

pytestmark = pytest.mark.parametrize("name", ["auto", "seasonal_naive", "xfmnet", "stgcn"])


def study(folder, name, **forecast):
    return river_project(folder, SMALL.get(name, name), **SETTINGS | forecast)


def issue(project, as_of=AS_OF, **options):
    return xr.load_dataset(wqgeo.forecast(project.folder, as_of=as_of, **options) / "forecast.nc")


def test_shape_labels_and_ordered_quantiles(tmp_path, name):
    forecast = issue(study(tmp_path, name))
    oxygen = forecast.dissolved_oxygen
    assert dict(oxygen.sizes) == {"issue_time": 1, "lead": 6, "station": 3, "quantile": 13}
    assert oxygen.dims == ("issue_time", "lead", "station", "quantile")
    assert forecast.water_temperature_mean.dims == oxygen.dims[:3]
    assert {n / 10 for n in range(1, 10)} <= set(forecast["quantile"].values)
    assert forecast.lead.values.tolist() == [1, 2, 3, 4, 5, 6]
    assert list(forecast.valid_time.values[0]) == list(pd.date_range(AS_OF, periods=6, freq="4h"))
    assert (oxygen.diff("quantile") >= 0).all()
    assert (oxygen.sel(quantile=0.9) > oxygen.sel(quantile=0.1)).all()
    assert ((forecast.dissolved_oxygen_mean > 3) & (forecast.dissolved_oxygen_mean < 13)).all()
    assert ((forecast.water_temperature_mean > 8) & (forecast.water_temperature_mean < 22)).all()


@pytest.mark.parametrize("latency", ["0h", "6h"])
def test_nothing_after_the_issue_time_matters(tmp_path, name, latency):
    """The whole path runs again from raw files, with the issue time inside a gap at one station."""
    forecasts = []
    for change in ("none", "replaced", "removed"):
        project = study(tmp_path / change, name)
        readings, rain = river()
        readings = readings[~((readings.station == "B") & (abs(readings.time - AS_OF) < pd.Timedelta("12h")))].copy()
        known_until = AS_OF - pd.Timedelta(latency).ceil("4h")
        later, later_frames = readings.time >= known_until, rain.time.values >= known_until
        if change == "replaced":
            readings.loc[later, ["do", "temp"]] = 55.0
            rain.rain[later_frames] = 300
        elif change == "removed":
            readings, rain = readings[~later], rain.isel(time=~later_frames)
        readings.to_csv(project.folder / "readings.csv", index=False)
        rain.to_netcdf(project.folder / "rain.nc")
        forecasts.append(
            issue(project, overrides={"observations.0.latency": latency, "grids.precipitation.latency": latency})
        )
    xr.testing.assert_identical(forecasts[0], forecasts[1])
    xr.testing.assert_identical(forecasts[0], forecasts[2])


def test_a_backtest_matches_the_forecasts_that_would_have_been_issued(tmp_path, name):
    project = study(tmp_path, name)
    late = {"observations.0.latency": "1h", "grids.precipitation.latency": "9h"}
    wqgeo.backtest(project.folder, models=name, start=AS_OF, every="2D", overrides=late)
    replayed = xr.load_dataset(project.out / "backtest" / f"{name}.nc")
    for time in replayed.issue_time.values[[0, 3]]:
        live = issue(project, pd.Timestamp(time), overrides=late)
        np.testing.assert_allclose(replayed.dissolved_oxygen.sel(issue_time=[time]), live.dissolved_oxygen, atol=1e-4)


def test_save_and_load(tmp_path, name):
    project = study(tmp_path, name)
    fitted = issue(project)
    folder = project.out / "models" / name
    written = (folder / "weights.safetensors").stat().st_mtime_ns
    xr.testing.assert_identical(issue(project), fitted)
    assert (folder / "weights.safetensors").stat().st_mtime_ns == written
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors"}
    record = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    assert (record["format_version"], record["trained_until"], record["stations"]) == (
        1,
        "2021-02-20T00:00:00Z",
        ["007", "B", "河"],
    )


def test_long_gaps_and_unseen_stations(tmp_path, name):
    project = study(tmp_path, name)
    issue(project)
    readings, _ = river()
    readings = readings[(readings.station != "B") | (readings.time < AS_OF)]
    newcomer = pd.DataFrame({"time": [pd.Timestamp("2021-02-27 20:00")], "station": "A new one", "do": 2.5})
    pd.concat([readings, newcomer]).to_csv(project.folder / "readings.csv", index=False)
    with (project.folder / "stations.csv").open("a") as stations:
        stations.write("A new one,11.15,50.95\n")
    forecast = issue(project, "2021-02-28")
    assert forecast.attrs["trained_until"] == "2021-02-20T00:00:00Z"
    assert forecast.dissolved_oxygen.notnull().all()
    assert forecast.status.values.tolist() == ["clear", "clear", "no_data", "clear"]
    new = forecast.sel(station="A new one")
    assert new.method.item() == "persistence (unseen station)"
    assert (new.dissolved_oxygen_mean == 2.5).all()


def test_too_little_data(tmp_path, name):
    with pytest.raises(WqgeoError, match="too little data"):
        issue(study(tmp_path, name), "2021-01-03")
