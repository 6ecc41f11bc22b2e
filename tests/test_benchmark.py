"""`wqgeo benchmark`."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import OXYGEN, hours, river, river_project

import wqgeo
from wqgeo import WqgeoError
from wqgeo.evaluation.trials import Trial

QUICK = {"epochs": 2, "batches_per_epoch": 10}
NAIVE = ["seasonal_naive", "persistence", "climatology", "mean", "seasonal_mean"]


@pytest.fixture
def study(tmp_path):
    project = river_project(tmp_path, lookback=12)
    project.configure(benchmark={"models": ["dlinear"], "options": QUICK})
    return project


@pytest.fixture
def runs(monkeypatch):
    """The runs that are really done."""
    done, run = [], Trial.run
    monkeypatch.setattr(Trial, "run", lambda trial: done.append(trial.names) or run(trial))
    return done


@pytest.fixture
def _no_charts(monkeypatch):
    monkeypatch.setattr("wqgeo.products.benchmark_charts.benchmark_charts", lambda *_: ())


def test_the_whole_grid_with_its_tables_and_charts(study, command):
    published = [
        {"source": "A paper", "target": "dissolved_oxygen", "figures": {"ta_bi_gru one_way": {3: [0.5, 0.25]}}}
    ]
    study.configure(benchmark={"options": QUICK, "metrics": ["mse", "mae", "r2"], "published": published})
    arguments = ["--models", "ta_bi_gru", "--ablations", "one_way", "--horizons", "3,1D", "--seeds", "4,5"]
    status, printed, _ = command(
        "benchmark", study.folder, *arguments, "--targets", "dissolved_oxygen,water_temperature"
    )
    folder = study.out / "benchmark/strict"
    every_run, summary, overall, leads = (
        pd.read_csv(folder / f"{n}.csv") for n in ("runs", "summary", "overall", "leads")
    )
    assert (status, len(every_run), len(summary)) == (0, 2 * 2 * (2 * 2 + 5), 2 * 2 * 7)
    assert overall.model.tolist() == ["ta_bi_gru", "ta_bi_gru one_way", *NAIVE]
    assert every_run.groupby("horizon").windows.unique().map(list).to_dict() == {3: [70], 6: [67]}

    entry = "target == 'dissolved_oxygen' and horizon == 3 and model == 'ta_bi_gru one_way'"
    seeds, row = every_run.query(entry), summary.query(entry).iloc[0]
    assert (row.mse, row.mse_sd) == pytest.approx((seeds.mse.mean(), seeds.mse.std()), rel=1e-3)
    assert (row.published_mse, row.published_mae, summary.published_mse.count()) == (0.5, 0.25, 1)
    assert row.mse_last_lead == leads.query(entry).mse.iloc[-1]
    assert 0 < row.parameters < summary.parameters[0]
    assert overall.r2_rank.tolist() == pytest.approx(
        summary.groupby(["target", "horizon"]).r2.rank(ascending=False).groupby(summary.model, sort=False).mean()
    )
    assert re.search(rf"ta_bi_gru one_way +\| {row.mse:.3f} ± [\d.]+ +\| 0.5 ", printed)
    assert rf"ta\_bi\_gru one\_way & {row.mse:.3f} $\pm$" in (folder / "tables.tex").read_text()
    for chart in ("accuracy_time", "leads", "horizons", "losses", "fits"):
        assert "ta_bi_gru" in "".join(ElementTree.parse(folder / f"{chart}.svg").getroot().itertext())


@pytest.mark.usefixtures("_no_charts")
def test_scores_are_in_the_training_rows_deviations_over_every_test_window(study):
    table = wqgeo.benchmark(study.folder, models="mean").set_index("model")
    oxygen = river()[0].pivot(index="time", columns="station", values="do").to_numpy()
    scaled = (oxygen - np.nanmean(oxygen[:252], 0)) / np.nanstd(oxygen[:252], 0)
    assert table.mse["mean"] == pytest.approx(np.nanmean([scaled[row : row + 6] ** 2 for row in range(288, 355)]), 1e-5)


@pytest.mark.usefixtures("_no_charts")
def test_a_stopped_benchmark_resumes_and_a_changed_one_repeats_only_what_changed(study, runs):
    plan = wqgeo.benchmark(study.folder, dry_run=True)
    assert (len(plan), plan.done.any(), runs) == (6, False, [])
    first = wqgeo.benchmark(study.folder)
    next((study.out / "benchmark/runs").iterdir()).unlink()
    pd.testing.assert_series_equal(wqgeo.benchmark(study.folder).crps, first.crps)
    assert len(runs) == 7
    (study.folder / "readings.csv").touch()
    wqgeo.benchmark(study.folder, seeds=[0, 1], overrides={"benchmark.metrics": "kge"})
    wqgeo.benchmark(study.folder, overrides=["benchmark.options.kernel=3"])
    assert [(run["model"], run["seed"]) for run in runs[7:]] == [("dlinear", 1), ("dlinear", 0)]
    river(seed=1)[0].to_csv(study.folder / "readings.csv", index=False)
    assert not wqgeo.benchmark(study.folder, dry_run=True).done.any()


@pytest.mark.usefixtures("_no_charts")
def test_shards_share_out_the_runs_and_collect_to_the_same_table(study, runs, tmp_path):
    with pytest.raises(WqgeoError, match="no run of this benchmark has finished"):
        wqgeo.benchmark(study.folder, collect=True)
    assert wqgeo.benchmark(study.folder, shard="1/2").done.all()
    assert not (study.out / "benchmark/strict").exists()
    assert "3 of the 6 runs are missing" in wqgeo.benchmark(study.folder, collect=True).attrs["notes"][0]
    wqgeo.benchmark(study.folder, shard="2/2")
    collected = wqgeo.benchmark(study.folder, collect=True)
    assert sorted(run["model"] for run in runs) == sorted(["dlinear", *NAIVE])
    pd.testing.assert_series_equal(collected.crps, wqgeo.benchmark(study.folder, out=tmp_path / "whole").crps)


@pytest.mark.usefixtures("_no_charts")
def test_only_the_paper_protocol_scores_filled_values_and_it_says_so(project):
    ramp = pd.DataFrame({"time": hours(300), "station": "A", "do": np.arange(300) / 10})
    ramp.drop(index=[250, 251, 270]).to_csv(project.folder / "readings.csv", index=False)
    project.configure(
        observations=[OXYGEN],
        cube={"steps": "1h"},
        forecast={"targets": "dissolved_oxygen", "horizon": 1, "model": "persistence"},
        benchmark={"paper": {"fill": "linear"}, "scale": "physical", "note": "A stand-in."},
    )
    strict, paper = (wqgeo.benchmark(project.folder, protocol=protocol) for protocol in ("strict", "paper"))
    assert (strict.mae[0], paper.mae[0]) == pytest.approx((6 / 57, 0.1), 1e-4)
    for name in ("tables.md", "tables.tex"):
        assert "That looks ahead" in (paper.attrs["folder"] / name).read_text()
        assert "looks ahead" not in (strict.attrs["folder"] / name).read_text()
    labels = pd.read_csv(paper.attrs["folder"] / "summary.csv")[["protocol", "note"]].drop_duplicates()
    assert labels.to_numpy().tolist() == [["paper", "A stand-in."]]


@pytest.mark.usefixtures("_no_charts")
def test_paired_tests_tell_a_real_gain_from_none(tmp_path):
    project = river_project(tmp_path, days=200, lookback=12)
    models = [{"name": "freqcycle", "label": label} for label in ("one", "twin")]
    models += [{"name": "dlinear", "learning_rate": 1e-9}]
    project.configure(benchmark={"models": models, "options": {"epochs": 2}})
    table = wqgeo.benchmark(project.folder).set_index("model")
    assert (table.p_first["twin"], table.p_first["dlinear"] < 0.01, table.p_naive["dlinear"] < 0.01) == (1, True, True)
    assert table.p_naive[NAIVE].isna().all()


def test_one_model_for_all_targets_and_labels_that_stay_text(study):
    label = r"=1+1 | <b>$x^$ \input{a} 100%"
    study.configure(benchmark={"models": [{"name": "dlinear", "label": label}], "options": QUICK, "together": True})
    table = wqgeo.benchmark(study.folder, targets=["dissolved_oxygen", "water_temperature"])
    folder = table.attrs["folder"]
    assert table.target.unique().tolist() == ["all"]
    assert pd.read_csv(folder / "summary.csv").model[0] == f"'{label}"
    assert r"=1+1 \| \<b\>\$x^\$ \\input{a} 100%" in (folder / "tables.md").read_text()
    assert r"\textbackslash{}input\{a\} 100\%" in (folder / "tables.tex").read_text()
    assert label in "".join(ElementTree.parse(folder / "accuracy_time.svg").getroot().itertext())


@pytest.mark.usefixtures("_no_charts")
def test_a_run_that_fails_does_not_stop_the_others(study):
    models = [{"name": "dlinear", "label": "wild", "learning_rate": 1e30, "loss": "mse"}, "dlinear"]
    with pytest.raises(WqgeoError, match=r"1 of 7 runs failed.*wild.*diverged"):
        wqgeo.benchmark(study.folder, overrides={"benchmark.models": models})
    assert pd.read_csv(study.out / "benchmark/strict/summary.csv").model.tolist() == ["dlinear", *NAIVE]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--shard", "0/2"], "from 1 to N"),
        (["--shard", "1/2", "--collect"], "without --shard"),
        (["--protocol", "papr"], "Did you mean 'paper'"),
        (["--models", "dlinaer"], "Did you mean 'dlinear'"),
        (["--ablations", "all"], "These models have none"),
        (["--horizons", "6,5h"], "not a whole number of 4h steps"),
        (["--horizons", "6,500"], "too little data"),
        (["--seeds", "x"], "benchmark.seeds"),
        (["--set", "benchmark.metrics=rmsee"], "Did you mean 'rmse'"),
        (["--set", "benchmark.models=[gru, gru]"], "listed twice"),
        (["--set", "benchmark.options.widht=3"], "benchmark.models.dlinear: unknown key 'widht'"),
    ],
)
def test_mistakes_are_refused_before_any_run(study, command, runs, arguments, message):
    status, _, errors = command("benchmark", study.folder, *arguments)
    assert (status, message in errors, runs) == (2, True, [])
