"""`auto`: what it learns from, its members, coming rain, scenarios and explanations."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import RAIN, panel_of, river, river_project, snapshot, tiny_chronos
from scipy.signal import lfilter

import wqgeo
from wqgeo import WqgeoError
from wqgeo.core.metrics import crps
from wqgeo.core.quantiles import QUANTILES
from wqgeo.core.steps import DAY, HOUR, Clock
from wqgeo.models.auto.blending import fit_blend
from wqgeo.models.auto.ridge import fit_ridge
from wqgeo.models.base import Task
from wqgeo.models.registry import create_model
from wqgeo.windows.features.seasons import fit_seasons, look_up
from wqgeo.windows.rain import WeatherForecasts
from wqgeo.workflows.fitting import study_model, study_panel
from wqgeo.workflows.scenarios import rain_by_lead
from wqgeo.workflows.study import Study

QUICK = {"name": "auto", "effort": 0.3}
NOISE = np.random.default_rng(0).normal(size=(4, 3000))
WANDERING = lfilter([1], [1, -0.9], NOISE)


def fitted(panel, horizon, name="auto", **options):
    model = create_model(name, Task(panel.axis.clock, panel.targets, horizon), options)
    model.fit(panel.as_of(first := len(panel) * 4 // 5), first * 7 // 8)
    return model, np.arange(first, len(panel) - horizon, 5)


def error(panel, horizon, name="auto", station=0, **options):
    model, issues = fitted(panel, horizon, name, **options)
    quantiles = model.predict(panel, issues)[panel.targets[0]].to_numpy()
    return np.nanmean(crps(quantiles, panel.future(issues, horizon)[..., 0])[:, :, station])


def test_it_finds_the_day_and_the_tide_through_gaps():
    time = np.arange(3000)
    waves = np.sin(2 * np.pi * time / 24) + np.sin(2 * np.pi * time / 12.42) + 0.1 * NOISE[0]
    panel = panel_of(np.where(NOISE[1] > 1.3, np.nan, waves))
    assert error(panel, 24) < 0.5 * error(panel, 24, "seasonal_naive")


@pytest.mark.parametrize("source", ["station", "variable"])
def test_it_finds_what_moves_first_without_being_told(source):
    follower = np.roll(WANDERING[0], 3)
    values = np.stack([follower, WANDERING[1], WANDERING[0]], 1)
    panel = panel_of(values, step=DAY) if source == "station" else panel_of(values[:, None], ("x", "y", "z"), step=DAY)
    assert error(panel, 3) < 0.75 * error(panel_of(follower, step=DAY), 3)


def test_the_usual_value_comes_from_other_years_only():
    days = np.arange(4 * 365)
    season = np.sin(2 * np.pi * days / 365.2425)
    panel = panel_of(season + 0.2 * NOISE[0, : len(days)] + 30 * (days == 500), step=DAY)
    seasons = fit_seasons(panel.values[..., 0], panel.axis)
    rows = np.array([[500, 1200, 1200 + 3652]])
    usual = look_up(seasons, "usual", panel.axis, rows, np.array([0]))[0]
    assert usual == pytest.approx(season[[500, 1200, 1200]], abs=0.2)
    one_year = fit_seasons(panel.values[:200, :, 0], panel.axis)
    assert abs(look_up(one_year, "usual", panel.axis, np.arange(200)[None], np.array([0]))).max() < 1e-3


def test_the_robust_ridge_ignores_wild_outcomes_and_its_forecasts_are_held_out():
    inputs, folds, ones = NOISE[:2].T.astype("float32"), np.arange(3000) // 500, np.ones(3000, "float32")
    outcomes = (inputs @ [[2], [-1]] + 0.1 * NOISE[2, :, None]).astype("float32")
    outcomes[:30], outcomes[30:200] = 500 * inputs[:30, :1], np.nan
    assert fit_ridge(inputs, outcomes, folds, ones, robust=True)[0].ravel() == pytest.approx([2, -1], abs=0.1)
    marker = (folds == 2)[:, None].astype("float32")
    assert not fit_ridge(marker, 5 * marker, folds, ones, robust=False)[1].any()


def test_the_blend_follows_the_better_member_at_each_lead():
    observed = NOISE[:, :500].T
    offsets = np.array([[0, 0, 2, 2], [2, 2, 0, 0]])[:, None, :, None] + 0.3 * NOISE[:, 500:1000].T[..., None]
    quantiles = observed[..., None] + offsets + QUANTILES - 0.5
    bold, cautious = (fit_blend(quantiles, observed, np.ones(500), np.array([0.5, 0.5]), x) for x in (0.01, 30))
    assert (bold[0, 0] > 0.9, bold[0, -1] < 0.1, abs(cautious - 0.5).max() < 0.05) == (True, True, True)
    np.testing.assert_allclose(bold.sum(0), 1)


def test_a_deluge_beyond_the_record_gives_no_absurd_forecast():
    rain = np.where(NOISE[0] > 1.3, 5 * np.abs(NOISE[1]), 0)
    muddy = (3 + 10 * lfilter([0, 1], [1, -0.6], rain)) * np.exp(0.1 * NOISE[2])
    panel = panel_of(np.stack([muddy, rain], 1)[:, None], ("turbidity", "catchment_precipitation"))
    model, _ = fitted(panel, 4, effort=0.3)
    panel.values[2490:2500, 0, 1] = 400
    assert model.predict(panel, np.array([2500])).turbidity.max() < 10 * muddy.max()


def test_a_named_member_gets_the_weight_that_it_earns_and_is_saved_with_the_rest(tmp_path):
    panel = panel_of(WANDERING[:2, :1000].T)
    members = ["mean", {"name": "dlinear", "epochs": 2}]
    model, issues = fitted(panel, 3, members=members, effort=0.3)
    assert model.details["members"][0]["weights"]["x"] < 0.15
    model.save(tmp_path)
    loaded = create_model("auto", model.task, {"members": members, "effort": 0.3})
    loaded.load(tmp_path)
    xr.testing.assert_identical(loaded.predict(panel, issues), model.predict(panel, issues))
    with pytest.raises(WqgeoError, match="auto_upper_bound cannot be a member"):
        fitted(panel, 3, members="auto_upper_bound")
    with pytest.raises(WqgeoError, match=r"members\.0: unknown key 'epoch'"):
        fitted(panel, 3, members=[{"name": "gru", "epoch": 1}])


def test_chronos_is_given_covariates_and_keeps_fine_tuning_only_if_it_helps(tmp_path):
    panel = panel_of(np.stack([WANDERING[:2, :400].T, NOISE[:2, :400].T ** 2], -1), ("x", "catchment_precipitation"))
    task, issues = Task(panel.axis.clock, ("x",), 4, ("catchment_precipitation",), 64), np.array([400])
    forecasts = {}
    for label, rate in (("pretrained", None), ("tuned", 1e-3), ("wrecked", 30)):
        options = {"weights": tiny_chronos()} | ({"fine_tune_steps": 20, "learning_rate": rate} if rate else {})
        model, loaded = (create_model("chronos2", task, options) for _ in range(2))
        model.fit(panel, 300)
        model.save(tmp_path / label)
        loaded.load(tmp_path / label)
        forecasts[label] = loaded.predict(panel, issues).x
    assert forecasts["wrecked"].equals(forecasts["pretrained"])
    assert not forecasts["tuned"].equals(forecasts["pretrained"])
    wet = WeatherForecasts(panel.stations, np.full((1, 4, 2), 9, "float32"), issues, issues)
    for other in (replace(panel, values=panel.values ** np.float32([1, 2])), replace(panel, coming_rain=wet)):
        assert not loaded.predict(other, issues).x.equals(forecasts["pretrained"])
    with pytest.raises(WqgeoError, match=r"has no config\.json"):
        create_model("chronos2", task, {"weights": str(tmp_path)}).fit(panel, 300)


def rain_forecasts(project, values, latency="5h"):
    """A run each midnight, two days long. `values` is (run, lead)."""
    grid = river()[1].rain
    runs = xr.DataArray(values, {"issued": grid.time.values[::6], "step": pd.to_timedelta(4 * np.arange(12), "h")})
    (runs + 0 * grid.isel(time=0, drop=True)).assign_attrs(units="mm").to_netcdf(project.folder / "runs.nc")
    forecast = {"path": "runs.nc", "issued": "issued", "interval": "4h", "stamp": "start", "latency": latency}
    project.configure(grids={"precipitation": RAIN | {"interval": "4h"}, "rain_forecast": forecast})


def test_a_rain_forecast_is_used_as_it_stood(tmp_path):
    project = river_project(tmp_path, "auto")
    values = np.arange(60.0)[:, None] + np.arange(12) / 100
    values[2, 3] = np.nan
    rain_forecasts(project, values)
    study = Study.open(project.folder, None, ())
    coming = study_panel(study, wqgeo.build(project.folder), study_model(study))[1].coming_rain
    expected = [[np.nan] * 3, [1.07, 1.08, 1.09], [2.02, 1.09, 2.04], [59.11, np.nan, np.nan]]
    np.testing.assert_allclose(coming(np.array([1, 13, 14, 365]), np.array(["B"] * 4), 3), expected, rtol=1e-5)
    assert np.isnan(coming(np.array([14]), np.array(["new"]), 3)).all()


def test_runs_that_arrive_after_the_issue_time_do_not_matter_and_a_missing_one_is_reported(tmp_path):
    forecasts = []
    for later, latency in ((0, "5h"), (50, "5h"), (0, "3D")):
        project = river_project(tmp_path / f"{later}{latency}", QUICK)
        values = np.abs(NOISE[0, :720].reshape(60, 12))
        values[50:] = later  # issued from the as-of time on
        rain_forecasts(project, values, latency)
        folder = wqgeo.forecast(project.folder, as_of="2021-02-20T04:00")
        forecasts.append(xr.load_dataset(folder / "forecast.nc"))
        assert ("No recent rain forecast" in (folder / "report.html").read_text()) == (latency == "3D")
    xr.testing.assert_identical(forecasts[0], forecasts[1])
    assert not forecasts[0].equals(forecasts[2])


def test_on_the_simulated_basin_rain_helps_and_its_forecast_helps_more(tmp_path):
    wqgeo.init(tmp_path, template="demo")
    settings = {"forecast.targets": "dissolved_oxygen", "alerts": None, "forecast.model": QUICK}
    scores = wqgeo.backtest(tmp_path, models="auto", every="1D", overrides=settings)
    skill = pd.read_csv(tmp_path / "out/demo/backtest/skill.csv").query("station == 'all' and lead == 'all'")
    skill = skill.set_index("reference")
    assert skill.skill["without rain"] > skill.skill["without the rain forecast"]
    assert skill.low.min() > 0.05
    assert "Rain helped" in scores.attrs["statements"][0]
    assert "The rain forecast helped" in scores.attrs["statements"][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("48mm", [12, 12, 12, 12, 0, 0, 0, 0]),
        ("48 MM  Tomorrow", [0, 0, 0, 12, 12, 12, 12, 0]),
        ("9mm over 9h after 3h, 1.5mm in 6h", [4.5, 6, 0, 0, 0, 0, 0, 0]),
        ("0mm", [0] * 8),
    ],
)
def test_scenarios_are_shared_out_over_the_steps(text, expected):
    six_in_the_morning = 6 * HOUR - 8 * HOUR
    assert rain_by_lead(text, Clock(6 * HOUR, 8 * HOUR), six_in_the_morning, 8).tolist() == expected


def test_a_scenario_answers_what_if_and_is_never_taken_for_a_forecast(tmp_path, command):
    project = river_project(tmp_path, "persistence", days=200)
    wqgeo.forecast(project.folder)
    real = snapshot(project.out / "forecasts")
    dry, wet, flood = (wqgeo.forecast(project.folder, scenario=f"{mm}mm over 4h") for mm in (0, 20, 900))
    means = [xr.load_dataset(folder / "forecast.nc").dissolved_oxygen_mean for folder in (dry, wet)]
    assert (means[1] - means[0]).sel(lead=5).mean() == pytest.approx(-20 * 0.12, abs=1.2)
    assert (wet.parent.name, snapshot(project.out / "forecasts")) == ("scenarios", real)
    assert set(pd.read_csv(wet / "forecast.csv").scenario) == {
        json.loads((wet / "alerts.json").read_text())["scenario"]
    }
    pages = [(folder / "report.html").read_text() for folder in (wet, flood)]
    assert [("not a forecast" in page, "a guess beyond it" in page) for page in pages] == [(True, False), (True, True)]
    for arguments, message in (
        (["--scenario", "lots"], "is not a storm"),
        (["--scenario", "5mm after 2D"], "no rain within the horizon"),
        (["--set", "forecast.model=auto_upper_bound"], "must be told the coming rain"),
        (["--scenario", "5mm", "--set", "grids="], "need a record of rain"),
    ):
        status, _, errors = command("forecast", project.folder, *arguments)
        assert (status, message in errors) == (2, True)


def test_the_explanation_adds_up_and_names_the_rain(tmp_path):
    project = river_project(tmp_path, "auto", days=200)
    rain = river(200)[1].rain[:, 0, 0].to_series()
    storm = rain[900:1150].idxmax() + pd.Timedelta("4h")
    folder = wqgeo.forecast(project.folder, as_of=storm)
    table = pd.read_csv(folder / "explanation.csv", dtype={"station": str}).set_index(["variable", "station", "lead"])
    assert list(table) == ["mean", "usual", "own_history", "season", "rain", "other_stations", "other_variables"]
    np.testing.assert_allclose(table.drop(columns="mean").sum(axis=1), table["mean"], atol=1e-3)
    np.testing.assert_allclose(table["mean"], pd.read_csv(folder / "forecast.csv")["mean"], atol=1e-3)
    sag = table.xs(4, level="lead").mean()
    assert sag.rain < -1
    assert sag[["season", "other_stations", "other_variables"]].abs().max() < 0.5


@pytest.mark.parametrize(
    ("step", "horizon", "rows"),
    [(7 * DAY, 1, 60), (7 * DAY, 30, 400), (12 * HOUR, 2, 200), (5 * HOUR, 7, 200), (600, 6, 300)],
)
def test_odd_steps_short_records_and_flat_or_late_stations(step, horizon, rows):
    values = np.stack([WANDERING[0, :rows], np.full(rows, 3.0), WANDERING[1, :rows], WANDERING[2, :rows]], 1)
    values[: rows * 3 // 4, 2], values[rows // 4 :, 3] = np.nan, np.nan
    panel = panel_of(values, step=step)
    model, issues = fitted(panel, horizon, effort=0.2)
    forecast = model.predict(panel, issues, calibrate=True)
    assert (np.isfinite(forecast.x).all(), set(forecast.method.values)) == (True, {"auto"})
    assert abs(forecast.x_mean.sel(station="S1") - 3).max() < 0.3
