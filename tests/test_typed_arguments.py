"""`--scenario` and `--as-of` as people type them."""

from datetime import UTC, datetime, timedelta

import pytest
from helpers import river_project

import wqgeo
from wqgeo.core.steps import HOUR, Clock
from wqgeo.workflows.scenarios import rain_by_lead


def from_six_in_the_morning(text):
    return rain_by_lead(text, Clock(6 * HOUR), 6 * HOUR, 6).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("48 mm of rain tomorrow?", [0, 0, 0, 12, 12, 12]),
        ("48mm tomorrow over 12 hours", [0, 0, 0, 24, 24, 0]),
        ("48mm today", [16, 16, 16, 0, 0, 0]),
        ("4,8 cm in the next 12h", [24, 24, 0, 0, 0, 0]),
        ("2 inches for 6h", [50.8, 0, 0, 0, 0, 0]),
        ("\uff14\uff18mm\uff0c8mm after 1 day over 6h", [12, 12, 12, 12, 8, 0]),
        ("4mm;8mm in 6h, and 4mm tomorrow", [9, 1, 1, 2, 1, 1]),
    ],
)
def test_scenarios(text, expected):
    assert from_six_in_the_morning(text) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["50", "-5mm", "1,000mm", "5mm/h", "5mm on Friday", "5mm tomorrow after 2h", "5mm,"])
def test_an_unclear_scenario_is_refused(text):
    with pytest.raises(wqgeo.WqgeoError, match="is not a storm"):
        from_six_in_the_morning(text)


def test_times(tmp_path, command):
    folder = river_project(tmp_path, days=20, step="1D", horizon=1).folder
    days = [f"{datetime.now(UTC) - timedelta(1):%Y%m%d}", wqgeo.forecast(folder, as_of=" Yesterday").name[:8]]
    assert days[1] in (days[0], f"{datetime.now(UTC) - timedelta(1):%Y%m%d}")
    status, _, errors = command("forecast", folder, "--as-of", "02/01/2021")
    assert (status, "--as-of: '02/01/2021'" in errors) == (2, True)
