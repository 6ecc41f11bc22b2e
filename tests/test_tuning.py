"""`wqgeo tune`."""

import pandas as pd
import pytest
import yaml
from helpers import river, river_project

import wqgeo
from wqgeo import WqgeoError
from wqgeo.evaluation.trials import Trial

pytest.importorskip("optuna")

SLOW = {"name": "dlinear", "epochs": 2, "batches_per_epoch": 10, "learning_rate": 1e-5}
SPACE = {
    "learning_rate": {"low": 1e-3, "high": 3e-2, "log": True},
    "lookback": [12, "3D"],
    "kernel": {"low": 3, "high": 9},
}
TRIED = ["trial", "crps", *SPACE]


@pytest.fixture
def study(tmp_path):
    project = river_project(tmp_path, SLOW)
    project.configure(tune={"trials": 4, "space": SPACE})
    return project


def test_the_best_settings_can_be_used_as_they_are(study, command):
    status, printed, _ = command("tune", study.folder)
    table = wqgeo.tune(study.folder)
    assert (status, sorted(table.trial), table.trial.iloc[-1]) == (0, [0, 1, 2, 3, 4], 0)
    assert table.crps.is_monotonic_increasing
    assert pd.read_csv(study.out / "tune/trials.csv").trial.tolist() == table.trial.tolist()

    best = yaml.safe_load(text := (study.out / "tune/best.yaml").read_text())["forecast"]
    assert text in printed
    assert table.attrs["best"]["forecast.model.kernel"] == best["model"]["kernel"] == table.kernel[0]
    by_overrides = wqgeo.tune(study.folder, trials=1, overrides=table.attrs["best"])
    study.configure(forecast=study.settings["forecast"] | best)
    for again in (by_overrides, wqgeo.tune(study.folder, trials=1)):
        assert again.query("trial == 0").crps.item() == table.crps[0]


def test_the_test_rows_change_nothing(study):
    before = wqgeo.tune(study.folder)
    readings = river()[0]
    readings.loc[readings.time >= "2021-02-18", "do"] = 1.5  # the last fifth
    readings.to_csv(study.folder / "readings.csv", index=False)
    pd.testing.assert_frame_equal(wqgeo.tune(study.folder, out=study.folder / "other")[TRIED], before[TRIED])
    readings.loc[readings.time >= "2021-02-17", "do"] = 1.5
    readings.to_csv(study.folder / "readings.csv", index=False)
    assert not set(wqgeo.tune(study.folder).crps) & set(before.crps)


def test_a_search_goes_on_where_it_was(study, monkeypatch):
    done, run = [], Trial.run
    monkeypatch.setattr(Trial, "run", lambda trial: done.append(trial.key) or run(trial))
    wqgeo.tune(study.folder, trials=2)
    extended = wqgeo.tune(study.folder)
    assert len(done) == len(set(done)) == 5
    pd.testing.assert_frame_equal(extended[TRIED], wqgeo.tune(study.folder, out=study.folder / "other")[TRIED])


def test_several_workers_share_one_search(study):
    table = wqgeo.tune(study.folder, trials=6, workers=2)
    assert len(table) in (7, 8)  # the other worker finishes what it has begun
    assert table.crps.nunique() == len(table)


def test_the_usual_search(tmp_path):
    project = river_project(tmp_path, {"name": "itransformer", "epochs": 1, "batches_per_epoch": 1}, lookback=12)
    table = wqgeo.tune(project.folder, trials=1)
    assert list(table)[2:6] == ["lookback", "learning_rate", "weight_decay", "dropout"]


def test_a_trial_that_fails_does_not_stop_the_search(study):
    overrides = {"tune.space": {"lookback": [12, 400]}, "forecast.model.partial_windows": False}
    table = wqgeo.tune(study.folder, trials=6, overrides=overrides)
    assert set(table[table.crps.isna()].lookback) == {400}
    assert "too little data" in table.error.iloc[-1]
    with pytest.raises(WqgeoError, match=r"every trial failed.*too little data"):
        wqgeo.tune(study.folder, overrides=overrides | {"tune.space": {"lookback": [400]}})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tune.space": {"kernal": [3]}}, "tune.space.*Did you mean 'kernel'"),
        ({"tune.space": {"kernel": {"low": 0, "high": 5}}}, "tune.space.kernel.*greater than 0"),
        ({"tune.space": {"kernel": {"low": 5, "high": 5}}}, "a larger `high`"),
        ({"tune.space": {"lookback": ["5h"]}}, "tune.space.lookback.*whole number"),
        ({"tune.space": {"lookback": [0]}}, "tune.space.lookback"),
        ({"tune.space": {}, "forecast.model": "mean"}, "no usual search"),
    ],
)
def test_mistakes_show_before_any_work(study, overrides, message):
    with pytest.raises(WqgeoError, match=message):
        wqgeo.tune(study.folder, overrides=overrides)
    assert not study.out.exists()
