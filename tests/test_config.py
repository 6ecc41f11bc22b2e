import pytest

from wqgeo.config.loading import load_pipeline
from wqgeo.core.errors import WqgeoError
from wqgeo.sources.paths import find_files

BASE = """\
name: study
observations:
  - path: readings.csv
    timezone: +10:00
    station: {id: 007}
    variables: {NO: nitrate, do: dissolved_oxygen}
quality: off
cube:
  steps: [4h, 1D]
forecast:
  targets: dissolved_oxygen
  horizon: 3D
  model: xfmnet
"""


def test_yaml_does_not_reinterpret_what_users_type(project):
    pipeline = load_pipeline(project.write("p.yaml", b"\xef\xbb\xbf" + BASE.replace("\n", "\r\n").encode()))
    source = pipeline.observations[0]
    assert (source.timezone, source.station.id, list(source.variables)) == ("+10:00", "007", ["NO", "do"])
    assert pipeline.quality is None


def test_overrides_reach_lists_and_extend_short_forms(project):
    settings = [
        "forecast.model.epochs=2",
        "observations.0.path={station}.csv",
        "cube.steps=[1D]",
        "observations.0.variables.do.units=ug/L",
    ]
    pipeline = load_pipeline(project.write("p.yaml", BASE), settings)
    assert (pipeline.forecast.model.name, pipeline.forecast.model.options) == ("xfmnet", {"epochs": "2"})
    assert pipeline.observations[0].path == [str(project.folder / "{station}.csv")]
    assert pipeline.observations[0].variables["do"].model_dump(exclude_none=True) == {
        "name": "dissolved_oxygen",
        "units": "ug/L",
    }
    assert pipeline.cube.steps == ["1D"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("forecast.horizn=3D", "forecast: unknown key 'horizn'. Did you mean 'horizon'"),
        ("observations.0.time_zone=UTC", "observations.0: unknown key 'time_zone'. Did you mean 'timezone'"),
        ("observations.3.path=x", "list of 1"),
        ("timezone=Beijing", "timezone: unknown time zone"),
        ("cube.steps=[4h, 6h]", "whole multiples"),
        ("cube.steps=", "'steps' is required"),
        ("cube.start=31/12/2021", "not an ISO time"),
        ("cube.bounds=[10, 50, 9, 51]", "west, south, east, north"),
        ("forecast.horizon=5h", "forecast.horizon: 5h is not a whole number of 4h steps"),
        ("forecast.step=8h", "not in cube.steps"),
        ("forecast.targets=disolved_oxygen", "Did you mean 'dissolved_oxygen'"),
        ("forecast.split=[0.7, 0.2, 0.2]", "add up to 1"),
        ("alerts=[{variable: nitrate, above: 1}]", "not among the forecast targets"),
        ("alerts=[{variable: dissolved_oxygen, below: 1, within: 4D}]", "beyond the horizon"),
        ("name=../elsewhere", "cannot name a folder"),
        ("observations.0.path=${WQGEO_UNSET}/a.csv", "WQGEO_UNSET is not set"),
    ],
)
def test_mistakes_name_the_file_and_the_key(project, setting, message):
    with pytest.raises(WqgeoError, match=f"p.yaml: .*{message}"):
        load_pipeline(project.write("p.yaml", BASE), [setting])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "name: again\n", "line 14: .*given twice"),
        (BASE + "\talerts: []\n", "line 14: not valid YAML"),
        ("name: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: &a [*a]", "nested too deeply"),
        ("", "expected `key: value`"),
    ],
)
def test_bad_yaml(project, text, message):
    with pytest.raises(WqgeoError, match=message):
        load_pipeline(project.write("p.yaml", text))


def test_patterns_capture_fields_in_any_folder(project, monkeypatch):
    folder = "data [v2] {x}"
    project.write(f"{folder}/2021/03/0042.rain.04_0600.TIF", "")
    project.write(f"{folder}/2021/03/notes.rain.txt", "")
    monkeypatch.setenv("DATA", folder)
    pattern = "${DATA}/{time:%Y/%m}/{station}.*.{time:%d_%H%M}.tif"
    pipeline = load_pipeline(project.write("p.yaml", BASE), {"observations.0.path": pattern})
    (file,) = find_files(pipeline.observations[0].path, project.out)
    assert (file.fields, file.time.isoformat()) == ({"station": "0042"}, "2021-03-04T06:00:00")
