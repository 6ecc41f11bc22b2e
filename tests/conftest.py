import logging
import os
import sys
import threading
from pathlib import Path

import pytest
from helpers import Project
from servers import Server

from wqgeo.cli.main import main

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a core
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    if not os.environ.get("WQGEO_TEST_DATA"):
        pytest.skip("WQGEO_TEST_DATA is not set")
    return Path(os.environ["WQGEO_TEST_DATA"]).resolve()


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line in this process; gives the exit status, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wqgeo", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    yield run
    log = logging.getLogger("wqgeo")
    log.handlers, log.propagate = [], True


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("wqgeo.sources.services.downloads.FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()
