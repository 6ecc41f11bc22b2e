"""Quality flags."""

import numpy as np
import pytest
from helpers import hours

NOISE = np.random.default_rng(0).normal(8, 0.3, 200).round(2)


def cube_of(project, values, name="dissolved_oxygen", step="1h", **limits):
    text = "time,station,do\n" + "".join(
        f"{time},A,{value}\n" for time, value in zip(hours(len(values), step=step), values, strict=True)
    )
    cube = project.read(text, sections={"cube": {"steps": [step]}, "quality": {name: limits}}, variables={"do": name})
    return cube[name].values[:, 0], cube[f"{name}_flag"].values[:, 0]


def with_values(first, values):
    series = NOISE.copy()
    series[first : first + len(values)] = values
    return series


@pytest.mark.parametrize(
    ("test", "series", "limits", "doubted"),
    [
        ("spike", with_values(50, [30]), {}, [50]),
        ("spike", with_values(50, [12]), {"spike": 3}, [50]),
        ("rate", with_values(50, [11, 11.2]), {"rate": 2}, [50, 52]),
        ("flat_line", with_values(50, [7.777] * 27), {}, [74, 75, 76]),
        ("flat_line", with_values(50, [7.777] * 7), {"flat_line": "5h"}, [55, 56]),
        ("interpolated", with_values(50, np.linspace(7, 9, 9)), {}, [56, 57, 58]),
    ],
)
def test_a_doubted_reading_is_kept_unless_the_user_rejects_it(project, test, series, limits, doubted):
    values, flags = cube_of(project, series, **limits)
    assert np.flatnonzero(flags == 3).tolist() == doubted
    np.testing.assert_allclose(values, series, rtol=1e-6)
    values, flags = cube_of(project, series, reject=test, **limits)
    assert np.flatnonzero(np.isnan(values)).tolist() == np.flatnonzero(flags == 4).tolist() == doubted


def test_a_storm_peak_survives(project):
    storm = with_values(50, [400, 3200, 1500, 300, 60])
    np.testing.assert_allclose(cube_of(project, storm, "turbidity")[0], storm, rtol=1e-6)


def test_a_flag_depends_on_no_later_reading_and_on_no_block_edge(project, monkeypatch):
    series = np.tile([*NOISE[:20], 30, *[7.777] * 12, *np.linspace(7, 9, 9)], 8)
    whole = cube_of(project, series, step="4h", rate=0.5)[1]
    for length in (21, 30, 40, 100):
        np.testing.assert_array_equal(cube_of(project, series[:length], step="4h", rate=0.5)[1], whole[:length])
    monkeypatch.setattr("wqgeo.cube.layers.VALUES_PER_BLOCK", 50)
    np.testing.assert_array_equal(cube_of(project, series, step="4h", rate=0.5)[1], whole)
