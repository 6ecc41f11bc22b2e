"""Nothing in a filter, a station's name or an archive runs code or leads to a write outside the output folder."""

import io
import tarfile
import zipfile

import pytest
from helpers import OXYGEN, river

import wqgeo
from wqgeo import WqgeoError

READINGS = b"time,station,do\n2021-01-02 00:00,A,8\n"


def outside(project):
    """The files round the project that are not under its output folder."""
    return {path for path in project.folder.parent.rglob("*") if path.is_file() and project.out not in path.parents}


FILTERS = {
    "call": "open('ran', 'w')",
    "call as a value": "do == open('ran', 'w')",
    "attribute": "do.real == 1",
    "formatted text": "station == f'{open(1)}'",
    "comprehension": "do in [x for x in range(10)]",
    "assignment": "(do := 1) == 1",
    "no comparison": "do",
    "power": "do < 9 ** 9 ** 9 ** 9",
    "repetition": "station == 'a' * 10 ** 12",
    "huge number": "do < 1" + "0" * 400,
    "brackets": "(" * 5000 + "do < 9" + ")" * 5000,
    "signs": "do < " + "-" * 15_000 + "9",
    "negations": "not " * 4000 + "do < 9",
    "length": "do in [" + "1, " * 100_000 + "]",
}


@pytest.mark.parametrize("keep", FILTERS.values(), ids=FILTERS)
def test_keep_computes_nothing(project, monkeypatch, keep):
    monkeypatch.chdir(project.folder)
    with pytest.raises(WqgeoError, match=r"keep: (cannot use|.*at most)") as refusal:
        project.read(READINGS, keep=keep)
    assert (len(str(refusal.value)) < 700, (project.folder / "ran").exists()) == (True, False)


def test_station_names_are_never_paths(project):
    names = ("../../../up", str(project.folder.parent / "absolute"), "..\\back")
    readings, _ = river(30, stations=names)
    project.write("readings.csv", readings.assign(lon=10.5, lat=50.5).to_csv(index=False))
    pipeline = project.configure(forecast={"targets": "dissolved_oxygen", "horizon": "1D", "model": "persistence"})
    before = outside(project)
    for command in (wqgeo.check, wqgeo.forecast, wqgeo.map):
        command(pipeline)
    assert outside(project) == before
    assert set(wqgeo.open_cube(project.out / "cube.zarr").station.values) == set(names)


def archive(project, suffix, name, link=None):
    """An archive with good readings in `a..csv`, and one more member."""
    path = project.folder / f"all{suffix}"
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w") as members:
            members.writestr("a..csv", READINGS)
            members.writestr(name, READINGS)
        return path
    with tarfile.open(path, "w") as members:
        for member in map(tarfile.TarInfo, ("a..csv", name)):
            if link and member.name == name:
                member.type, member.linkname = link
            else:
                member.size = len(READINGS)
            members.addfile(member, io.BytesIO(READINGS))
    return path


CLIMB = "../" * 6 + "escaped.csv"


@pytest.mark.parametrize(("suffix", "name"), [(".zip", CLIMB), (".zip", "{}/escaped.csv"), (".tar", "{}/escaped.csv")])
def test_members_are_unpacked_inside_the_cache(project, suffix, name):
    path = archive(project, suffix, name.format(project.folder))
    before = {*outside(project), project.configure()}
    cube = project.build(observations=[OXYGEN | {"path": f"{path.name}/a..csv"}])
    assert (cube.dissolved_oxygen.item(), outside(project)) == (8, before)


@pytest.mark.parametrize(
    ("name", "link"),
    [(CLIMB, None), ("door", (tarfile.SYMTYPE, ".")), ("door", (tarfile.LNKTYPE, "../" * 6 + "pipeline.yaml"))],
)
def test_members_that_lead_out_are_refused(project, name, link):
    archive(project, ".tar", name, link)
    before = {*outside(project), project.configure()}
    with pytest.raises(WqgeoError, match=r"all\.tar: .*(outside|a link)"):
        project.build(observations=[OXYGEN | {"path": "all.tar/*.csv"}])
    assert outside(project) == before
