import numpy as np
import pandas as pd
import pytest

from wqgeo.core.errors import WqgeoError
from wqgeo.core.quantiles import QUANTILES, probability_below
from wqgeo.core.spreadsheets import write_csv
from wqgeo.core.steps import DAY, Clock, parse_duration, parse_moment, parse_zone, standard_offset
from wqgeo.core.units import conversion


def instant(text):
    return int(pd.Timestamp(text).timestamp())


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30min", 1800), ("4H", 14400), ("3d", 259200), ("1.5h", 5400), ("1W", 604800), ("1 hr 6 mins", 3960)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["4", "1M", "30m", "1 month", "-4h", "fast", "5ms", "0.5s", "1,5h", "99999W", ""])
def test_ambiguous_or_bad_durations_are_refused(text):
    with pytest.raises(WqgeoError, match="not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("zone", "hours"),
    [("Europe/Berlin", 1), ("australia/sydney", 10), ("Europe/Dublin", 0), ("UTC-5", -5), ("+05:30", 5.5)],
)
def test_standard_offset_ignores_summer_time(zone, hours):
    assert standard_offset(parse_zone(zone)) == hours * 3600


def test_weeks_begin_on_the_local_monday():
    assert Clock(7 * DAY, 8 * 3600).floor(instant("2021-06-10T00:00Z")) == instant("2021-06-07T00:00+08:00")


def test_a_time_is_on_the_wall_clock_and_a_date_is_where_the_day_begins():
    berlin = parse_zone("Europe/Berlin")
    assert parse_moment("2021-07-01T06:00", berlin) == instant("2021-07-01T04:00Z")
    assert parse_moment("2021-07-01", berlin) == instant("2021-06-30T23:00Z")
    assert parse_moment("2021-07-01T06:00Z", berlin) == instant("2021-07-01T06:00Z")


@pytest.mark.parametrize(
    ("source", "target", "value", "expected"),
    [
        ("°F", "degC", 50, 10),
        ("K", "degC", 283.15, 10),
        ("℃", "degC", 10, 10),
        ("mS/cm", "uS/cm", 2, 2000),
        ("µg/L", "mg/L", 500, 0.5),
        ("ppt", "PSU", 35, 35),
        ("FNU", "NTU", 4, 4),
        ("kg m-2", "mm", 3, 3),
        ("in", "mm", 1, 25.4),
        ("mm h-1", "mm/s", 36, 0.01),
        ("mm/day", "mm/s", 864, 0.01),
    ],
)
def test_units(source, target, value, expected):
    scale, offset = conversion(source, target)
    assert value * scale + offset == pytest.approx(expected)


@pytest.mark.parametrize(("source", "target"), [("%", "mg/L"), ("mV", "pH"), ("RFU", "ug/L"), ("(", "mm")])
def test_units_of_another_kind_are_refused(source, target):
    with pytest.raises(WqgeoError, match="cannot convert"):
        conversion(source, target)


@pytest.mark.parametrize(("limit", "expected"), [(3.5, 0.35), (-1, 0), (0.1, 0.01), (20, 1)])
def test_probability_from_the_quantiles_of_a_uniform_distribution(limit, expected):
    assert probability_below(10 * QUANTILES[None], limit) == pytest.approx([expected])


def test_probability_of_a_certain_value():
    certain = np.full((1, len(QUANTILES)), 5.0)
    assert [probability_below(certain, limit).item() for limit in (4, 5, 6)] == [0, 0, 1]


def test_text_in_a_csv_is_never_a_formula(tmp_path):
    write_csv(pd.DataFrame({"station": ["=1+1", "@x", "-a", "ok"], "value": [-1.5, 2, 3, 4]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split() == ["station,value", "'=1+1,-1.5", "'@x,2", "'-a,3", "ok,4"]
