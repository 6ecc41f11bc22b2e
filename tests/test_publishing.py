"""Outputs are replaced whole, and nothing that wqgeo did not write is lost."""

import json
import shutil

import pytest
import xarray as xr
from helpers import river_project

import wqgeo
from wqgeo import WqgeoError
from wqgeo.core.publishing import MANIFEST, publishing, publishing_file, recover


def publish(folder, text, fail=False):
    with publishing(folder) as staging:
        (staging / "part").mkdir()
        for name in ("result.txt", "part/result.txt"):
            (staging / name).write_text(text)
        if fail:
            raise OSError("disk full")


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "wqgeo" not in path.name)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


NEW = {"result.txt": "new", "part/result.txt": "new"}


@pytest.fixture
def folder(tmp_path):
    publish(tmp_path / "map", "old")
    return tmp_path / "map"


def test_a_failed_publication_keeps_the_old_folder(folder):
    with pytest.raises(OSError, match="disk full"):
        publish(folder, "new", fail=True)
    assert set(texts(folder).values()) == {"old"}


def test_a_kill_between_the_two_renames_is_undone_also_through_a_link(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    for name in ("map", "link"):
        folder.rename(tmp_path / ".map.wqgeo-old")
        recover(tmp_path / name)
        assert (folder / "result.txt").read_text() == "old"


def test_a_users_files_are_kept_at_any_depth(folder):
    own = {"project.qgz": "mine", "part/notes.txt": "mine", "part/more/notes.txt": "mine", "notes-wal": "mine"}
    for name in own:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    for text in ("newer", "new"):
        publish(folder, text)
    assert texts(folder) == NEW | own


def test_each_edit_of_an_output_is_kept_beside_the_new_one(folder):
    for edit in ("first edit", "second edit"):
        (folder / "result.txt").write_text(edit)
        publish(folder, "new")
    assert texts(folder) == NEW | {"result.yours.txt": "first edit", "result.yours-2.txt": "second edit"}


def test_links_are_kept_and_never_followed_to_delete(folder, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/result.txt").write_text("old")
    shutil.rmtree(folder / "part")
    (folder / "part").symlink_to(tmp_path / "own")
    (tmp_path / "link").symlink_to(folder)
    publish(tmp_path / "link", "new")
    assert texts(tmp_path / "own") == texts(folder / "part.yours") == {"result.txt": "old"}
    assert ((tmp_path / "link").is_symlink(), (folder / "part/result.txt").read_text()) == (True, "new")


@pytest.mark.parametrize("manifest", ["", "[1, 2", '["notes.txt"]', "{}", '{"notes.txt": 0, "../notes.txt": 4}'])
def test_an_edited_manifest_loses_nothing(folder, tmp_path, manifest):
    for place in (folder, tmp_path):
        (place / "notes.txt").write_text("mine")
    (folder / MANIFEST).write_text(manifest)
    publish(folder, "new")
    assert NEW.items() <= texts(folder).items()
    assert list(texts(tmp_path).values()).count("mine") == 2


def test_a_folder_of_the_users_is_refused(folder):
    (folder / MANIFEST).unlink()
    with pytest.raises(WqgeoError, match="not made by wqgeo"):
        publish(folder, "new")
    assert set(texts(folder).values()) == {"old"}


def test_a_single_file_replaces_only_its_own_earlier_version(tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    for text in ("old", "new"):
        with publishing_file(tmp_path / "scores.csv") as staging:
            staging.write_text(text)
    assert texts(tmp_path) == {"scores.csv": "new", "scores.yours.csv": "mine"}


def test_commands_keep_what_a_user_has_in_the_output_folder(tmp_path):
    project = river_project(tmp_path)
    project.write("check.json", "mine")
    wqgeo.check(tmp_path, out=tmp_path)
    wqgeo.train(tmp_path, out=tmp_path)
    names = ("cube.zarr/4h/dissolved_oxygen/c.0.notes", "cube.zarr/1D/notes.txt", "models/persistence/notes.txt")
    for name in names:
        project.write(name, "mine")
    wqgeo.train(tmp_path, out=tmp_path, overrides={"cube.steps": "4h", "cube.start": "2021-01-02"})
    assert [path.read_bytes() for path in tmp_path.rglob("*notes*")] == [b"mine"] * 3
    assert (tmp_path / "check.yours.json").read_text() == "mine"
    assert "findings" in json.loads((tmp_path / "check.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("damage", [lambda chunk: chunk.unlink(), lambda chunk: chunk.write_bytes(b"")])
def test_a_cube_that_lost_a_chunk_is_built_again(project, damage):
    whole = project.read("time,station,do\n2021-01-01 00:00,A,1\n")
    damage(project.out / "cube.zarr/4h/dissolved_oxygen/c.0.0")
    xr.testing.assert_identical(project.build(), whole)
