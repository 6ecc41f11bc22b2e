import re
import unicodedata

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
        ("observations.0.timezome=UTC", "observations.0: unknown key 'timezome'. Did you mean 'timezone'"),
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
        ("forecast.split=[70, 10, 20]", "add up to 1"),
        ("forecast.split=[0.8, 0.2]", "three shares"),
        ("cube.start=01/02/2021", "year first"),
        ("cube.start=2021-12-30+08:00", "not an ISO time"),
        ("cube.start=2021-12-30 08.30", "not an ISO time"),
        ("cube.steps=[1s]", "1s is too short; the limit is 1min"),
        ("forecast.horizon=100000", "forecast.horizon: 100000 is 100,000 steps of 4h; the limit is 5,000"),
        ("forecast.lookback=9000D", "forecast.lookback: 9000D is 54,000 steps of 4h; the limit is 20,000"),
        ("benchmark.horizons=[6, 6000]", "benchmark.horizons.1: .* the limit is 5,000"),
        ("observations.0.latency=30000D", "latency: 30000D is over 30 years"),
        ("quality={pH: {min: 1}, ph: {min: 2}}", "'ph' is given twice, also as 'pH'"),
        ("observations.0.path=${SERVICE_TOKEN}/a.csv", "SERVICE_TOKEN is named like a secret"),
        ("forecast." + "a." * 2000 + "a=1", "nested too deeply"),
        ("name=../elsewhere", "cannot name a folder"),
        ("observations.0.path=${WQGEO_UNSET}/a.csv", "WQGEO_UNSET is not set"),
    ],
    ids=lambda text: text[:40],
)
def test_mistakes_name_the_file_and_the_key(project, setting, message):
    with pytest.raises(WqgeoError, match=f"p.yaml: .*{message}"):
        load_pipeline(project.write("p.yaml", BASE), [setting])


def with_text(old, new):
    assert old in BASE
    return BASE.replace(old, new)


def aliases(first, later):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {later.format(f'*a{n}, ' * 9)}\n" for n in range(9))


BAD_FILES = {
    "a key twice": (BASE + "name: again\n", "line 14: .*given twice"),
    "a key twice in two spellings": (BASE + "Name: again\n", "'Name' is given twice, also as 'name'"),
    "an indenting tab": (with_text("  steps", "\tsteps"), "line 9: is indented with a tab"),
    "an undeclared encoding": (with_text("study", "Río").encode("cp1252"), "Save it as UTF-8"),
    "UTF-16 without its mark": (BASE.encode("utf-16-le"), "Save it as plain text in UTF-8"),
    "no space after a colon": (with_text("xfmnet", "{name:xfmnet}"), "line 13: 'name:xfmnet' has no value"),
    "a full-width colon": (with_text("horizon: ", "horizon："), "line 12: .*ASCII colon"),
    "a full-width comma": (with_text("4h, ", "4h，"), "ASCII comma"),
    "a decimal comma": (BASE + "alerts:\n- variable: ph\n  below: 4,5\n", "below: .*'4,5'.*decimal point"),
    "a decimal comma in braces": (with_text("xfmnet", "{name: xfmnet, dropout: 0,1}"), "line 13: '0,1' has a comma"),
    "a decimal comma in a list": (with_text("station: {id: 007}", "missing: [-99,9]"), "line 5: '-99,9' has a comma"),
    "a list without brackets": (with_text("station: {id: 007}", "missing: -1, -2"), r"line 5: .*\[-1, -2\]"),
    "curly quotes round a comma": (with_text("{id: 007}", "[“a, b”]"), "line 5: “a begins with a curly"),
    "backslashes that YAML refuses": (with_text("readings.csv", r'"data\sondes.csv"'), "line 3: .*Windows path"),
    "backslashes that YAML reads": (with_text("readings.csv", r'"data\readings.csv"'), "has a backslash"),
    "an alias of itself": ("a: &a [*a]", "nested too deeply"),
    "deep brackets": ("a: " + "[" * 5000, "nested too deeply"),
    "aliases of aliases": (aliases("x", "[{}]"), "over 200,000 values"),
    "merges of merges": (aliases("{x: y}", "{{<<: [{}]}}"), "over 200,000 values"),
    "a data file": ("2021-01-01,A,8\n" * 100_000, "too large for a pipeline file"),
    "nothing": ("", "expected `key: value`"),
}


@pytest.mark.parametrize(("text", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_file_that_cannot_be_read_for_certain_is_refused_with_its_cause(project, text, message):
    with pytest.raises(WqgeoError, match=f"p.yaml: .*{message}"):
        load_pipeline(project.write("p.yaml", text))


CLEAN = """\
name: Río d'Or 河
timezone: America/New_York
observations:
  - path: data/河/readings.csv
    timezone: "+08:00"
    station: {id: "007"}
    stamp: end
    missing: ["NULL", "-99"]
    variables: {do: dissolved_oxygen, p: ph}
grids:
  precipitation: {path: rain.nc, product: imerg, latency: 4h}
quality:
  ph: {reject: [flat_line]}
cube:
  steps: [4h, 3D, 2W]
  start: "2021-01-05T08:00"
  end: "2021-12-31"
forecast:
  targets: [dissolved_oxygen, ph]
  inputs: [catchment_precipitation]
  horizon: 3D
  model: ta_bi_gru
benchmark:
  models: [xfmnet, chronos2]
  metrics: [mse]
  published: [{source: a paper, metrics: [mse], figures: {xfmnet: {6: 0.5}}}]
alerts:
  - {variable: dissolved_oxygen, below: 5}
"""


def typed(*changes):
    text = CLEAN
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


SPELLINGS = {
    "Notepad's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Notepad's Unicode": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "a Mac's accents": unicodedata.normalize("NFD", CLEAN),
    "tabs that do not indent": typed(("horizon: ", "horizon:\t"), ("\ncube:", "\t# why\n\t\ncube:\t")),
    "copied from a page": typed((" ", "\xa0"), ("-99", "\u221299")),
    "no quotes": typed(('"', "")),
    "curly quotes": re.sub(r'"(.*?)"', r"“\1”", CLEAN),
    "keys": typed(("timezone", "Time Zone"), ("forecast", "FORECAST"), ("product", "Product"), ("name", "Name")),
    "words": typed(("stamp: end", "stamp: End"), ("flat_line", "Flat Line"), ("mse", "MSE"), ("New_Y", "new y")),
    "variables": typed(("dissolved_oxygen", "Dissolved Oxygen"), ("ph", "pH"), ("precipitation", "Precipitation")),
    "models": typed(("ta_bi_gru", "TA-Bi-GRU"), ("xfmnet", "XFMNet"), ("chronos2", "Chronos-2")),
    "durations": typed(("4h", "4H"), ("horizon: 3D", "horizon: 3 days"), ("3D", "3d"), ("2W", "2 Weeks")),
    "dates": typed(("2021-12-31", "31.12.2021"), ("2021-01-05T08:00", "2021/1/5 8:00"), ("+08:00", "UTC+8")),
    "a Chinese date": typed(("2021-12-31", "2021年12月31日")),
    "a Windows path": typed(("data/河/", ".\\data\\河\\")),
    "lists without brackets": typed(("[4h, 3D, 2W]", "4h,3D, 2W"), ("[xfmnet, chronos2]", "xfmnet, chronos2")),
    "a merge": typed(("{path: rain.nc,", "{<<: [{path: rain.nc, latency: 1h}, {path: other.nc}],")),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_settings(project, text):
    settings = ["forecast.seed=3", "grids.precipitation.units=mm"]
    clean = load_pipeline(project.write("p.yaml", CLEAN), settings)
    assert (clean.cube.steps, clean.observations[0].missing) == (["4h", "3D", "2W"], ["NULL", "-99"])
    assert load_pipeline(project.write("p.yaml", text), settings).model_dump() == clean.model_dump()


def test_patterns_capture_fields_in_any_folder(project, monkeypatch):
    folder = "data [v2] {x}"
    project.write(f"{folder}/2021/03/0042.rain.04_0600.TIF", "")
    project.write(f"{folder}/2021/03/notes.rain.txt", "")
    monkeypatch.setenv("DATA", folder)
    pattern = "${DATA}/{time:%Y/%m}/{station}.*.{time:%d_%H%M}.tif"
    pipeline = load_pipeline(project.write("p.yaml", BASE), {"observations.0.path": pattern})
    (file,) = find_files(pipeline.observations[0].path, project.out)
    assert (file.fields, file.time.isoformat()) == ({"station": "0042"}, "2021-03-04T06:00:00")
