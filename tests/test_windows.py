import numpy as np
import pytest

from wqgeo.config.pipeline import Split
from wqgeo.config.preparation import Cleaning
from wqgeo.core.steps import DAY, Clock, TimeAxis, parse_zone
from wqgeo.windows.batches import calendar_features, cut_batch
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import Scaler
from wqgeo.windows.splits import Boundaries, split_rows, usable_issues

NAN = np.nan


def panel(values, delays=0):
    values = np.array(values, "float32")[:, None, None]
    available = (np.arange(len(values)) + 1 + delays)[:, None, None]
    return Panel(TimeAxis(Clock(DAY), 0, len(values)), ("A",), ("x",), (None,), 1, values, available)


def test_a_gap_is_filled_from_the_past_only():
    batch = cut_batch(panel([NAN, 4, 5, NAN, NAN, 100]), np.array([4]), 5, "linear", Cleaning())
    assert batch.values.ravel().tolist() == [4, 4, 4, 5, 5]
    assert batch.observed.ravel().tolist() == [0, 0, 1, 1, 0]


def test_a_late_value_is_hidden_until_it_arrives():
    late = panel([1, 2, 3, 4], delays=np.array([0, 3, 1, 0]))
    issues = np.array([2, 3, 4, 5])
    assert late.latest(issues)[0].ravel().tolist() == [1, 1, 4, 4]
    np.testing.assert_array_equal(late.history(issues[2:], 4)[..., 0, 0], [[1, NAN, 3, 4], [2, 3, 4, NAN]])
    np.testing.assert_array_equal(late.as_of(3).values.ravel(), [1, NAN, NAN])


def test_windows_stay_inside_their_split_and_need_a_past_and_a_future():
    assert usable_issues(panel([1] * 10), 4, 8, 3, 2).tolist() == [4, 5, 6]
    assert usable_issues(panel([1, 1, NAN, NAN, NAN, NAN, 1, 1]), 0, 8, 2, 1).tolist() == [1, 7]


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        (Split(shares=(0.7, 0.1, 0.2)), (6136, 7013, 8766)),
        (Split(rows=(100, 20, 30)), (100, 120, 150)),
        (Split(dates=("1970-02-01", "1970-03-01")), (31, 59, 8766)),
    ],
)
def test_splits(split, expected):
    assert split_rows(split, TimeAxis(Clock(DAY), 0, 8766), parse_zone("UTC")) == Boundaries(*expected)


def test_scaling_inverts_and_survives_flat_or_empty_stations():
    values = np.random.default_rng(0).lognormal(1, 1, (200, 3, 2)).astype("float32")
    values[:, 1], values[:, 2] = 7, NAN
    scaler = Scaler.fit(values, ["turbidity", "ph"])
    scaled = scaler.forward(values)
    np.testing.assert_allclose([scaled[:, 0].mean(0), scaled[:, 0].std(0)], [[0, 0], [1, 1]], atol=1e-5)
    np.testing.assert_allclose(scaler.backward(scaled[..., None])[..., 0], values, rtol=1e-4)


def test_the_papers_calendar_is_in_local_time():
    sunday_night = TimeAxis(Clock(3600, 8 * 3600), 1703980800 + 15 * 3600, 1)  # 2023-12-31 23:00 at UTC+8
    np.testing.assert_allclose(
        calendar_features(sunday_night, np.array(0), "linear"), [0.5, 0.5, 0.5, 364 / 365 - 0.5], 1e-6
    )
