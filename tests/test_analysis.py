"""`wqgeo analyze`, and its statistics on series whose answers are known."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import OXYGEN, hours, panel_of, river, river_project
from scipy import stats
from scipy.signal import lfilter

import wqgeo
from wqgeo.core.steps import DAY, HOUR
from wqgeo.evaluation import cycles
from wqgeo.evaluation.distributions import embed_windows, little_test, shift
from wqgeo.windows.splits import Boundaries

TIME = np.arange(24 * 200)
NOISE = np.random.default_rng(0).normal(size=len(TIME))


def gappy(values, share=0.3):
    return pd.Series(values).mask(np.random.default_rng(1).random(len(values)) < share)


def test_the_periodogram_finds_the_day_and_the_tide_through_gaps():
    spectrum = cycles.periodogram(
        gappy(2 * np.sin(2 * np.pi * TIME / 24) + np.sin(2 * np.pi * TIME / 12.42) + NOISE), HOUR
    )
    assert (24 * spectrum.power.nlargest(2).index).tolist() == pytest.approx([24, 12.42], abs=0.03)
    assert (spectrum.power / spectrum.trend).max() > 100


def test_an_envelope_follows_its_own_bands_amplitude():
    amplitude = np.where(TIME < 2400, 1, 3)
    envelopes = cycles.band_envelopes(pd.Series(10 + amplitude * np.sin(2 * np.pi * TIME / 24)), HOUR)
    assert envelopes["daily"][[1200, 3600]].tolist() == pytest.approx([1, 3], rel=0.02)
    assert envelopes.drop(columns="daily").iloc[1200].max() < 0.05
    assert list(cycles.band_envelopes(pd.Series(NOISE), DAY)) == ["10 to 20 days"]


def test_gaps_do_not_look_like_forgetting():
    memory = cycles.autocorrelation(gappy(lfilter([1], [1, -0.8], NOISE), 0.5), DAY)
    assert memory[:2.0].tolist() == pytest.approx([1, 0.8, 0.64], abs=0.06)


def test_volatility_and_decomposition():
    wave = pd.Series(np.sin(2 * np.pi * TIME / 24))
    table = cycles.volatility(wave.mask(TIME == 1000, 4), HOUR)
    assert (table.deviation[1000], np.flatnonzero(table.anomaly).tolist()) == (pytest.approx(0.709, abs=1e-3), [1000])
    np.testing.assert_allclose(cycles.decompose(wave + 5, HOUR).trend[24:-24], 5)


def test_the_response_to_rain_has_its_lag_and_is_not_a_shared_daily_cycle():
    readings, grid = river(400)
    oxygen = readings.pivot(index="time", columns="station", values="do")["B"].reindex(grid.time.values)
    response = cycles.rain_response(oxygen, grid.rain[:, 0, 0].to_series(), 4 * HOUR)
    assert (response.idxmin(), response.min() < -0.4) == (pytest.approx(16 / 24), True)
    afternoon = pd.Series(np.isin(TIME % 24, [14, 15]) * np.abs(NOISE[::-1]) * 10)
    assert (
        cycles.rain_response(pd.Series(5 * np.sin(2 * np.pi * TIME / 24) + NOISE), afternoon, HOUR).abs().max() < 0.06
    )


def test_shift_compares_training_with_test_rows():
    values, rows = gappy(NOISE + (TIME >= 4000)), Boundaries(3000, 4000, 4800)
    row = shift(values.to_frame("x"), rows).loc["x"]
    assert row.tolist() == pytest.approx([0, 1, 2 * stats.norm.cdf(0.5) - 1], abs=0.08)
    points = embed_windows(panel_of(NOISE + 3 * (TIME >= 4000)), rows)
    apart = [np.linalg.norm(points.groupby(key)[["x", "y"]].mean().diff().iloc[1]) for key in ("by_time", "at_random")]
    assert apart[0] > 4 * apart[1]


def test_littles_test_is_calibrated_and_detects_gaps_that_follow_the_values():
    random, tests = np.random.default_rng(0), []
    for _ in range(100):
        values = pd.DataFrame(random.normal(size=(300, 3)) @ np.triu(np.ones((3, 3))))
        tests.append(little_test(values.mask(random.random(values.shape) < 0.2)))
    assert {test.freedom for test in tests} == {9}
    assert stats.kstest([test.p_value for test in tests], "uniform").pvalue > 0.05
    assert little_test(values) is None

    # With one variable always observed, the statistic is the between-group sum of its squared z-scores.
    first, dropped = values[0], values[0] > 0.5
    expected = sum(len(part) * (part.mean() - first.mean()) ** 2 for _, part in first.groupby(dropped)) / first.var(
        ddof=0
    )
    test = little_test(pd.DataFrame({"first": first, "second": values[1].mask(dropped)}))
    assert (test.statistic, test.freedom, test.p_value < 1e-6) == (pytest.approx(expected, 1e-4), 1, True)


def test_the_page_has_every_analysis_needs_no_network_and_keeps_names_as_text(tmp_path, command):
    project, name = river_project(tmp_path, days=120), "<script>$x^$"
    river(120)[0].replace({"station": {"B": name}}).to_csv(project.folder / "readings.csv", index=False)
    project.write("stations.csv", (project.folder / "stations.csv").read_text().replace("B,", f"{name},"))
    assert command("analyze", project.folder, "--stations", f"7,{name}")[0] == 0
    page = (project.out / "analysis/analysis.html").read_text(encoding="utf-8")
    pictures = {"Stations over time", "Periodogram", "Band envelopes", "Autocorrelation", "Rolling volatility"}
    pictures |= {"Decomposition", "By month", "Quarterly means", "Training and test values", "Response to rain"}
    pictures |= {"Correlations between stations", "Correlations between variables", "Shift from training to test"}
    assert set(re.findall(r'alt="[^:"]+: ([^"]+)"', page)) == pictures
    assert "stations of dissolved_oxygen" in page
    assert ("<script" in page, "&lt;script&gt;" in page, re.findall(r'(?:src|href)="(?!data:|#)', page)) == (
        False,
        True,
        [],
    )
    table = pd.read_csv(project.out / "analysis/stations.csv", dtype={"station": str}).set_index("station")
    assert table["mean"]["007"] == pytest.approx(river(120)[0].query("station == '007'").do.mean(), 1e-5)
    assert command("analyze", project.folder, "--stations", "nowhere")[0] == 2
    assert "Did you mean 'dissolved_oxygen'" in command("analyze", project.folder, "--variables", "disolved_oxygen")[2]


@pytest.mark.parametrize("values", [[8, 9], [8] * 100, [8, 9] * 20])
def test_short_and_flat_series_and_no_forecast_section(project, values):
    pd.DataFrame({"time": hours(len(values), step="1D"), "station": "A", "do": values}).to_csv(
        project.folder / "readings.csv", index=False
    )
    page = wqgeo.analyze(project.configure(observations=[OXYGEN], cube={"steps": "1D"})) / "analysis.html"
    assert ("Periodogram" in page.read_text(encoding="utf-8")) == (len(values) == 40)
