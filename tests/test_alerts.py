"""Alert states from one morning to the next, and their verification."""

import numpy as np
import pandas as pd
import pytest
from helpers import hours, panel_of, river, river_project
from test_failing_inputs import statuses, summary

import wqgeo
from wqgeo import WqgeoError
from wqgeo.config.pipeline import Alert
from wqgeo.core.forecasts import forecast_dataset
from wqgeo.core.quantiles import QUANTILES
from wqgeo.evaluation.alerts import Rule, Verification

LOW_OXYGEN = {"variable": "dissolved_oxygen", "below": 5, "within": "1D"}


def test_states_follow_the_previous_forecast_and_a_stale_station_never_clears(project):
    level = pd.Series(8 + np.random.default_rng(0).normal(0, 0.05, 70), hours(70, step="1D"))
    sagging = level.copy()
    sagging.iloc[[50, 51, 54]], sagging.iloc[55:60] = 3, np.nan
    pd.DataFrame({"North weir": sagging, "South": sagging, "C": level}).rename_axis("date").to_csv(
        project.folder / "wide.csv"
    )
    project.configure(
        observations=[{"path": "wide.csv", "variable": "dissolved_oxygen"}],
        cube={"steps": "1D"},
        forecast={"targets": "dissolved_oxygen", "horizon": 1, "model": "persistence"},
        alerts=[LOW_OXYGEN | {"stations": ["north*", "C"]}],
    )

    def morning(row):
        folder = wqgeo.run(project.folder, as_of=level.index[row])
        found = [(alert["station"], alert["state"], alert["since"][5:10]) for alert in summary(folder)["alerts"]]
        return found, statuses(folder)["North weir"]

    assert morning(50) == ([], "clear")
    assert morning(51) == morning(51) == ([("North weir", "new", "02-21")], "alert")
    assert morning(52) == ([("North weir", "continuing", "02-21")], "alert")
    assert morning(53) == ([("North weir", "cleared", "02-21")], "clear")
    assert morning(54) == ([], "clear")
    assert morning(55) == ([("North weir", "new", "02-25")], "alert")
    assert morning(59) == ([("North weir", "continuing", "02-25")], "no_data")
    assert summary(project.out / "forecasts/latest")["alerts"][0]["probability"] is None
    assert morning(61) == ([("North weir", "cleared", "02-25")], "clear")
    assert morning(52) == ([("North weir", "continuing", "02-21")], "alert")
    with pytest.raises(WqgeoError, match=r"alerts\.0\.stations: 'Nrth weir' matches no station\. Did you mean"):
        wqgeo.run(project.folder, as_of=level.index[61], overrides={"alerts.0.stations": "Nrth weir"})


def test_verification_counts_by_hand():
    nan = np.nan
    panel = panel_of([8, 8, 8, 8, 4, 4, 8, 8, 8, nan, nan, nan, 8, 8, 5, 8])
    issues = np.array([1, 2, 3, 5, 6, 9, 12, 13])
    sure = np.array([0, 1, 1, 0, 1, 1, 1, 0], bool)  # the forecasts that are far below the limit
    quantiles = np.where(sure, 1, 9)[:, None, None, None, None] + np.zeros((1, 3, 1, 1, 1)) + QUANTILES / 10
    forecast = forecast_dataset(
        quantiles[..., 0], quantiles, issue_times=issues, step=1, stations=["S0"], units={"x": None}
    )
    verification = Verification([Rule.of(Alert(variable="x", below=5), 3600, 3, np.array([True]))], panel, 2 * 3600)
    for rows in (slice(3), slice(3, None)):
        verification.add(forecast.isel(issue_time=rows), issues[rows], panel.future(issues[rows], 3))
    row = verification.table("model").iloc[0]
    assert row[["hits", "misses", "false_alarms", "correct_negatives"]].tolist() == [2, 1, 1, 2]
    assert row[["brier", "onsets", "onsets_warned", "warning_hours"]].tolist() == pytest.approx([2 / 6, 1, 1, 2])


def test_a_backtest_verifies_the_rules(tmp_path, command):
    project = river_project(tmp_path, "seasonal_naive")
    project.configure(alerts=[LOW_OXYGEN | {"below": 6, "probability": 0.2}])
    printed = command("backtest", project.folder, "--models", "seasonal_naive")[1]
    table = pd.read_csv(project.out / "backtest/alerts.csv", dtype={"station": str}).set_index("station")
    assert f"{table.hits['all']} hits, {table.misses['all']} misses" in printed
    oxygen = river()[0].pivot(index="time", columns="station", values="do")["007"].reindex(hours(360, step="4h"))
    events = sum((oxygen.iloc[row : row + 6] < 6).any() for row in range(288, 355))
    assert table.hits["007"] + table.misses["007"] == events > 0
    wqgeo.backtest(project.folder, models="mean")
    assert set(pd.read_csv(project.out / "backtest/alerts.csv").model) == {"seasonal_naive", "mean"}


@pytest.mark.parametrize(("within", "period"), [(None, "3D"), (3, "12h"), ("48h", "48h")])
def test_a_rules_period_is_named_as_a_duration(within, period):
    rule = Rule.of(Alert.parse(LOW_OXYGEN | {"within": within}), 4 * 3600, 18, np.array([True]))
    assert rule.names["within"] == period
