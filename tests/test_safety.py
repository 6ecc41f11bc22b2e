"""Pipelines, names and saved models run no code, write nowhere else, and carry no secret."""

import json
import pickle

import pandas as pd
import pytest
from helpers import OXYGEN, RAIN, river, river_project

import wqgeo
from wqgeo import WqgeoError
from wqgeo.config.loading import load_pipeline


@pytest.fixture
def study(tmp_path):
    return river_project(tmp_path / "study", days=25)


@pytest.fixture
def trace(tmp_path):
    """A folder that exists only if code was run."""
    yield tmp_path / "trace"
    assert not (tmp_path / "trace").exists()


@pytest.mark.parametrize("tag", ["!!python/object/apply:os.mkdir", "!!python/object/new:os.mkdir", "!!set", "!include"])
def test_neither_a_pipeline_nor_a_setting_runs_code(study, trace, tag):
    with pytest.raises(WqgeoError, match="line 1: a pipeline has no tags"):
        load_pipeline(study.write("other.yaml", f"name: {tag} ['{trace}']"))
    with pytest.raises(WqgeoError, match=r"--set .*a pipeline has no tags"):
        wqgeo.build(study.folder, overrides=[f"name={tag} ['{trace}']"])


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("forecast.model", "os:mkdir", "unknown model"),
        ("observations.0.format", "os:mkdir", "unknown .*format"),
        ("observations.0.path", "$(mkdir TRACE)", "no file matches"),
        ("observations.0.path", "${UNSET:-`mkdir TRACE`}", "no file matches"),
    ],
)
def test_a_setting_names_no_function_and_reaches_no_shell(study, trace, key, value, message):
    with pytest.raises(WqgeoError, match=message):
        wqgeo.train(study.folder, overrides={key: value.replace("TRACE", str(trace))})


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_pickled_cut_or_missing_model_file_is_refused(study, trace, name):
    file = wqgeo.train(study.folder) / name
    for content in (pickle.dumps(MakesFolder(trace)), file.read_bytes()[:-9], None):
        file.write_bytes(content) if content else file.unlink()
        with pytest.raises(WqgeoError, match=f"{name}.* damaged.*train --force"):
            wqgeo.forecast(study.folder)
    wqgeo.train(study.folder, force=True)
    assert (wqgeo.forecast(study.folder) / "forecast.nc").exists()


def named(kind, name):
    return {
        "pipeline": {"name": name},
        "grid": {"grids": {name: RAIN}},
        "variable": {"observations.0.variables.temp": name},
        "model": {"forecast.model": name},
    }[kind]


@pytest.mark.parametrize("kind", ["pipeline", "grid", "variable", "model"])
def test_no_name_leads_out_of_its_folder(study, tmp_path, kind):
    before = set(tmp_path.rglob("*"))
    for name in ("..", "../../x", str(tmp_path / "x"), "a\\..\\..\\x", "a／b", "C:x", ".hidden", "x\n.", "河" * 90):
        with pytest.raises(WqgeoError, match=r"cannot name a folder|unknown model"):
            wqgeo.train(study.folder, overrides=named(kind, name))
    assert set(tmp_path.rglob("*")) == before


def test_a_station_id_is_never_a_path(study, tmp_path):
    ids = {"007": "../../../../x", "B": str(tmp_path / "x"), "河": ".."}
    river(25)[0].replace({"station": ids}).to_csv(study.folder / "readings.csv", index=False)
    study.configure(stations=None, grids=None)
    before = set(tmp_path.rglob("*"))
    wqgeo.forecast(study.folder)
    wqgeo.map(study.folder)
    assert [path for path in set(tmp_path.rglob("*")) - before if study.out not in (path, *path.parents)] == [
        study.out.parent
    ]
    assert set(wqgeo.open_cube(study.out / "cube.zarr").station.values) == set(ids.values())


def with_variables(study, *names):
    forecast = study.settings["forecast"] | {"targets": list(names)}
    source = OXYGEN | {"variables": dict(zip(("do", "temp"), names, strict=True))}
    return study.configure(observations=[source], forecast=forecast)


@pytest.mark.parametrize(
    "name", ["lead", "Time", "zarr.json", "status", "method", "rule", "A", "a_flag", "a_mean", "a_limit"]
)
def test_a_name_that_the_cube_or_a_forecast_uses_is_refused(study, name):
    with pytest.raises(WqgeoError, match=f"(?i)the name {name} is taken twice"):
        wqgeo.forecast(with_variables(study, "a", name))


def test_names_that_only_look_taken_work(study):
    folder = wqgeo.forecast(with_variables(study, "x_flag", "ऑक्सीजन (x)"))
    assert {"x_flag", "ऑक्सीजन (x)"} == set(pd.read_csv(folder / "forecast.csv").variable)


def test_a_station_cannot_take_the_name_of_the_pooled_scores(project):
    with pytest.raises(WqgeoError, match="has the id 'all'"):
        project.read("time,station,do\n2021-01-01 00:00,all,1\n")


def test_the_environment_reaches_no_output(study, monkeypatch):
    for name in ("API_USGS_PAT", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "s3cret")
    study.write("s3cret/readings.csv", (study.folder / "readings.csv").read_bytes())
    with pytest.raises(WqgeoError, match="HF_TOKEN is named like a secret") as refusal:
        wqgeo.forecast(study.folder, overrides={"observations.0.path": "${HF_TOKEN}/readings.csv"})
    wqgeo.forecast(study.folder)
    assert json.loads((study.out / "models/persistence/model.json").read_bytes())["context"]["data"]["observations"]
    written = [path.read_bytes() for path in study.out.rglob("*") if path.is_file()]
    assert b"s3cret" not in b"".join(written) + str(refusal.value).encode()
