"""Kills, full disks, second writers, clusters and remote stores, with real processes."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import xarray as xr
from distributed import LocalCluster
from helpers import TINY_XFMNET, river, river_project

import wqgeo
from wqgeo import WqgeoError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")


def contents(path):
    return [wqgeo.open_cube(path, step).load() for step in ("4h", "1D")]


def same(first, second):
    return all(one.identical(other) for one, other in zip(first, second, strict=True))


@pytest.fixture
def changed(tmp_path):
    """A study whose files are newer than its cube, with the old cube's contents and the right new ones."""
    project = river_project(tmp_path / "study", days=200)
    old = contents(wqgeo.build(project.folder))
    river(210, seed=1)[0].to_csv(project.folder / "readings.csv", index=False)
    return project, old, contents(wqgeo.build(project.folder, out=tmp_path / "fresh"))


# Builds copies of the output folder in forked processes, each killed before a later change to the disk.
KILLER = """
import os, shutil, signal, sys
import exactextract, wqgeo, wqgeo.workflows.build
study, copies = sys.argv[1:]

def build(name, events, count):
    shutil.copytree(f"{study}/out/study", f"{copies}/{name}")
    if not os.fork():
        seen = []
        def hook(event, arguments):
            is_swap = event == "os.rename" and any(str(path).endswith("cube.zarr") for path in arguments[:2])
            if ("swap" if is_swap else event) in events:
                seen.append(event)
                if len(seen) == count:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        wqgeo.build(study, out=f"{copies}/{name}")
        os._exit(0)
    print(name, os.waitstatus_to_exitcode(os.wait()[1]))

for count in (1, 2, 3, 20, 60, 120):
    build(f"writing{count}", ("os.rename", "os.link"), count)
for count in (1, 2):
    build(f"swapping{count}", ("swap",), count)
for count in (1, 30):
    build(f"cleaning{count}", ("os.rmdir",), count)
"""


def test_a_kill_at_any_stage_leaves_a_whole_cube(changed, tmp_path):
    project, old, new = changed
    words = [sys.executable, "-c", KILLER, project.folder, tmp_path / "copies"]
    endings = dict(
        line.split() for line in subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    )
    assert set(endings.values()) == {str(-signal.SIGKILL)}
    assert not (tmp_path / "copies/swapping2/cube.zarr").exists()  # between the two renames
    for name in endings:
        out = tmp_path / "copies" / name
        assert same(contents(out / "cube.zarr"), new if name.startswith("cleaning") else old), name
        assert same(contents(wqgeo.build(project.folder, out=out)), new), name


@pytest.mark.parametrize("limit", [2_000, 20_000])
def test_a_disk_that_takes_no_more_is_one_message_and_keeps_the_old_cube(changed, limit):
    import resource

    project, old, new = changed
    words = [sys.executable, "-B", "-m", "wqgeo", "build", project.folder]
    limited = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
    result = subprocess.run(words, capture_output=True, text=True, preexec_fn=limited)
    assert (result.returncode, result.stderr.count("\n"), "free space" in result.stderr) == (2, 1, True)
    assert same(contents(project.out / "cube.zarr"), old)
    assert same(contents(wqgeo.build(project.folder)), new)


def test_a_disk_that_fills_during_the_blocks_keeps_the_old_cube(changed, monkeypatch):
    project, old, _ = changed

    def full(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("wqgeo.cube.store._write_block", full)
    with pytest.raises(OSError, match="No space"):
        wqgeo.build(project.folder)
    assert same(contents(project.out / "cube.zarr"), old)
    assert not (project.out / ".cube.zarr.wqgeo-new").exists()


def test_a_second_writer_waits(changed):
    project, _, new = changed
    words = [sys.executable, "-m", "wqgeo", "build", project.folder]
    writers = [subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) for _ in range(2)]
    logs = [writer.communicate()[1] for writer in writers]
    assert [writer.returncode for writer in writers] == [0, 0]
    assert sorted("up to date" in log for log in logs) == [False, True]
    assert same(contents(project.out / "cube.zarr"), new)


def test_a_cluster_builds_the_same_cube(changed, tmp_path, command):
    project, _, new = changed
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        words = ["build", project.folder, "--scheduler", cluster.scheduler_address, "--out", tmp_path / "cluster"]
        assert command(*words)[0] == 0
        assert cluster.scheduler.n_tasks > 4
        project.write("readings.csv", "time,station,do,temp\n2021-01-01 00:00,B,oops,1\n")
        status, _, errors = command(*words)
    assert (status, "readings.csv: line 2" in errors) == (2, True)
    assert same(contents(tmp_path / "cluster/cube.zarr"), new)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_a_cube_on_a_url_opens_and_trains(tmp_path):
    project = river_project(tmp_path / "study", TINY_XFMNET)
    local = wqgeo.train(project.folder)
    shutil.move(project.out / "cube.zarr", tmp_path / "cube.zarr")
    for name in ("readings.csv", "rain.nc"):
        (project.folder / name).unlink()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            xr.testing.assert_identical(contents(f"{url}/cube.zarr")[1], contents(tmp_path / "cube.zarr")[1])
            remote = wqgeo.train(project.folder, cube=f"{url}/cube.zarr", out=tmp_path / "remote")
            assert (
                wqgeo.forecast(project.folder, cube=f"{url}/cube.zarr", out=tmp_path / "remote") / "report.html"
            ).exists()
            with pytest.raises(WqgeoError, match="not a wqgeo cube"):
                wqgeo.open_cube(f"{url}/absent.zarr")
        finally:
            server.shutdown()
    assert (remote / "weights.safetensors").read_bytes() == (local / "weights.safetensors").read_bytes()


def test_worker_processes_build_the_same_cube(changed, tmp_path, monkeypatch):
    project, _, new = changed
    monkeypatch.setattr("wqgeo.core.tasks.WORTH_PROCESSES_SECONDS", -1)
    assert same(contents(wqgeo.build(project.folder, out=tmp_path / "processes")), new)
