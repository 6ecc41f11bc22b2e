"""Writing outputs so that a failure or a kill leaves the old ones or the new ones, whole."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import log

# Lists what wqgeo wrote into a folder, so that nothing else there is ever deleted.
MANIFEST = ".wqgeo.json"


def _beside(folder: Path, role: str) -> Path:
    return folder.with_name(f".{folder.name}.wqgeo-{role}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder against other writers, after finishing any swap that a kill cut short."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_beside(folder, "lock"), is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another process that is writing %s", folder)
        lock.acquire()
    try:
        _settle(folder)
        yield
    finally:
        lock.release()


def recover(folder: Path) -> None:
    """Before reading a published folder: wait for a swap in progress, or undo an interrupted one."""
    if not folder.exists() and _beside(folder, "old").exists():
        with locked(folder):
            pass


def _settle(folder: Path) -> None:
    old = _beside(folder, "old")
    if not old.exists():
        return
    if not folder.exists():
        old.rename(folder)
        return
    if (old / MANIFEST).exists():
        written = {MANIFEST, *json.loads((old / MANIFEST).read_text())}
        for entry in old.iterdir():
            # SQLite's side files belong to the old GeoPackage and would corrupt the new one.
            if entry.name.removesuffix("-wal").removesuffix("-shm") not in written:
                taken = (folder / entry.name).exists()
                entry.rename(folder / (f"{entry.stem}.yours{entry.suffix}" if taken else entry.name))
    shutil.rmtree(old)


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `folder` if the block succeeds. Users' own files carry over."""
    if folder.is_symlink():
        folder = folder.resolve()
    with locked(folder):
        if folder.exists() and not (folder / MANIFEST).exists() and (folder.is_file() or any(folder.iterdir())):
            raise WqgeoError(f"{folder} exists and was not made by wqgeo. Move it, or choose another --out.")
        staging = _beside(folder, "new")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            names = sorted({entry.name for entry in staging.iterdir()} - {MANIFEST})
            (staging / MANIFEST).write_text(json.dumps(names))
            if folder.exists():
                folder.rename(_beside(folder, "old"))
            staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            _settle(folder)


@contextmanager
def publishing_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield staging
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Share a file's bytes under a second name, where the file system can."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
