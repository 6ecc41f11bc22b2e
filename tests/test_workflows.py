"""Training, backtests and forecasts through the public functions."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import river, river_project

import wqgeo


@pytest.fixture
def study(tmp_path):
    return river_project(tmp_path / "river")


def trained_until(folder):
    return xr.load_dataset(folder / "forecast.nc").attrs["trained_until"][:10]


def test_a_saved_model_is_used_only_with_its_settings_and_after_its_time(study, tmp_path):
    wqgeo.train(study.folder)
    assert trained_until(wqgeo.forecast(study.folder)) == "2021-02-18"
    assert trained_until(wqgeo.forecast(study.folder, as_of="2021-02-10")) == "2021-02-10"

    river(70)[0].to_csv(study.folder / "readings.csv", index=False)
    moved = shutil.move(study.folder, tmp_path / "moved [1]")
    assert trained_until(wqgeo.forecast(moved)) == "2021-02-18"
    for day, setting in enumerate(
        ["forecast.horizon=2D", "quality.dissolved_oxygen.min=6", "observations.0.latency=1h"], 1
    ):
        wqgeo.forecast(moved, as_of="2021-02-25")
        assert trained_until(wqgeo.forecast(moved, as_of=f"2021-03-0{day}", overrides=[setting])) == f"2021-03-0{day}"


def test_retrain_after(study):
    settings = ["forecast.retrain_after=5D"]
    days = [trained_until(wqgeo.run(study.folder, as_of=f"2021-02-{day}", overrides=settings)) for day in (20, 25, 26)]
    assert days == ["2021-02-20", "2021-02-20", "2021-02-26"]


@pytest.mark.parametrize(
    ("as_of", "step", "issued"),
    [
        (None, "4h", "20210302T000000Z"),
        (None, "1D", "20210301T160000Z"),
        ("2021-02-20T11:59", "4h", "20210220T000000Z"),
        ("2021-02-20", "1D", "20210219T160000Z"),
    ],
)
def test_the_issue_time_is_the_last_boundary(study, as_of, step, issued):
    assert (
        wqgeo.forecast(study.folder, as_of=as_of, overrides={"timezone": "Asia/Shanghai", "forecast.step": step}).name
        == issued
    )


def test_the_forecast_folder(study):
    readings, _ = river()
    readings = readings[(readings.station != "B") | (readings.time < "2021-02-20")].copy()
    readings.loc[(readings.station != "河") & (readings.time >= "2021-02-19"), "do"] = 2
    readings.to_csv(study.folder / "readings.csv", index=False)
    study.configure(
        alerts=[
            {"variable": "dissolved_oxygen", "below": 3, "within": "8h"},
            {"variable": "dissolved_oxygen", "above": 30},
        ]
    )
    folder = wqgeo.forecast(study.folder)
    latest = study.out / "forecasts" / "latest"
    for name in ("forecast.nc", "forecast.csv", "forecast.gpkg", "alerts.json", "report.html"):
        assert (latest / name).read_bytes() == (folder / name).read_bytes()

    summary = json.loads((latest / "alerts.json").read_text(encoding="utf-8"))
    assert {row["station"]: row["status"] for row in summary["stations"]} == {
        "007": "alert",
        "B": "no_data",
        "河": "clear",
    }
    assert summary["stations"][0]["last_observed"] == "2021-03-01T20:00:00Z"
    (alert,) = summary["alerts"]
    forecast = xr.load_dataset(latest / "forecast.nc").dissolved_oxygen.sel(station="007").squeeze()
    chances = [np.interp(3, forecast.sel(lead=lead), forecast["quantile"]) for lead in (1, 2)]
    assert (alert["station"], alert["probability"]) == ("007", pytest.approx(max(chances)))

    table = pd.read_csv(latest / "forecast.csv", dtype={"station": str}).query("station == '007'")
    np.testing.assert_allclose(table.q90, forecast.sel(quantile=0.9), rtol=1e-5)
    layers = {name: gpd.read_file(latest / "forecast.gpkg", layer=name) for name in ("stations", "forecast", "alerts")}
    assert [len(layer) for layer in layers.values()] == [3, 18, 1]
    assert (layers["alerts"].geometry[0].coords[0], layers["alerts"].crs.to_epsg()) == ((10.45, 50.55), 4326)


def test_names_stay_text_and_positions_are_optional(study):
    names = {"007": "<script>alert(1)</script>", "B": "=HYPERLINK(1)", "河": "../$\\frac$"}
    river()[0].replace({"station": names}).to_csv(study.folder / "readings.csv", index=False)
    study.write("stations.csv", f"id,lon,lat\n{names['007']},10.45,50.55\n{names['河']},10.5,50.5\n")
    folder, maps = wqgeo.forecast(study.folder), wqgeo.map(study.folder)
    for page in (folder / "report.html", maps / "map.html"):
        assert "<script>alert" not in page.read_text(encoding="utf-8")
        assert "&lt;script&gt;" in page.read_text(encoding="utf-8")
    assert ",'=HYPERLINK(1)," in (folder / "forecast.csv").read_text()
    assert gpd.read_file(folder / "forecast.gpkg", layer="stations").geometry.isna().sum() == 1

    study.configure(stations=None, grids=None)
    assert gpd.read_file(wqgeo.map(study.folder) / "map.gpkg", layer="stations").geometry.isna().all()
    assert "3 of 3 stations have no position" in (wqgeo.forecast(study.folder) / "report.html").read_text(
        encoding="utf-8"
    )


def test_map(study):
    folder, (readings, _) = wqgeo.map(study.folder), river()
    station = gpd.read_file(folder / "map.gpkg", layer="stations").set_index("station").loc["B"]
    own = readings[readings.station == "B"]
    assert [station.dissolved_oxygen_latest, station.dissolved_oxygen_coverage] == pytest.approx(
        [own.do.iloc[-1], (own.time >= "2021-01-31").sum() / 180]
    )
    assert gpd.read_file(folder / "map.gpkg", layer="catchments").kind.tolist() == ["circle"] * 3


@pytest.mark.parametrize("block", [500, 4_000_000])
def test_scores_match_a_direct_computation_whatever_the_block_size(study, monkeypatch, block):
    monkeypatch.setattr("wqgeo.evaluation.backtests.VALUES_PER_BLOCK", block)
    wqgeo.backtest(study.folder, models="seasonal_naive", start="2021-02-15", every="12h")
    forecast = xr.load_dataset(study.out / "backtest" / "seasonal_naive.nc")
    assert list(forecast.issue_time.values) == list(pd.date_range("2021-02-15", "2021-03-01", freq="12h"))
    oxygen = wqgeo.open_cube(study.out / "cube.zarr").dissolved_oxygen.load()
    truth = oxygen.sel(time=forecast.valid_time)
    error = forecast.dissolved_oxygen_mean - truth
    deciles = truth - forecast.dissolved_oxygen.sel(quantile=np.arange(1, 10) / 10)
    crps = 2 * np.maximum(deciles * deciles["quantile"], deciles * (deciles["quantile"] - 1)).mean("quantile")

    scores = pd.read_csv(study.out / "backtest" / "scores.csv", dtype={"station": str, "lead": str})
    assert list(scores.columns) == ["model", "target", "station", "lead", "metric", "scale", "value", "n"]
    scores = scores.set_index(["station", "lead", "metric", "scale"])
    for key, expected, count in [
        (("all", "all", "mae", "physical"), abs(error).mean(), error.count()),
        (
            ("B", "2", "rmse", "physical"),
            (error.sel(station="B", lead=2) ** 2).mean() ** 0.5,
            error.sel(station="B", lead=2).count(),
        ),
        (
            ("all", "all", "crps", "standardized"),
            (crps / oxygen.sel(time=slice("2021-02-14")).std("time")).mean(),
            error.count(),
        ),
    ]:
        assert (scores.value[key], scores.n[key]) == (pytest.approx(expected.item(), 1e-4), count.item())
    assert error.count() < error.size


def test_scores_of_separate_runs_are_joined_only_if_comparable(study):
    def models_after(**options):
        wqgeo.backtest(study.folder, **options)
        return set(pd.read_csv(study.out / "backtest" / "scores.csv").model)

    assert models_after(models="mean") == {"mean"}
    assert models_after(models=["persistence"]) == {"mean", "persistence"}
    assert models_after(models="climatology", every=2) == {"climatology"}
