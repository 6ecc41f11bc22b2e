"""Writing outputs so that a failure or a kill leaves the old ones or the new ones, whole."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import log

# Each says what wqgeo wrote into a folder, so that nothing else there is ever deleted or overwritten.
MANIFEST = ".wqgeo.json"  # in a folder that is replaced whole: every entry's size
LEDGER = ".wqgeo-files"  # in one whose files are replaced singly: their names
CACHE = ".wqgeo-cache"  # all that is in it is wqgeo's
FOLDER = -1  # in place of a size


def _beside(folder: Path, role: str) -> Path:
    return folder.with_name(f".{folder.name}.wqgeo-{role}")


def _followed(folder: Path) -> Path:
    """A link to a folder elsewhere stays a link."""
    return folder.resolve() if folder.is_symlink() else folder


def _sizes(folder: str | Path, prefix: str = "") -> dict[str, int]:
    """Everything below a folder, parents first. Links are not followed."""
    sizes = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                sizes[prefix + entry.name] = FOLDER
                sizes |= _sizes(entry.path, f"{prefix}{entry.name}/")
            elif prefix or entry.name != MANIFEST:
                sizes[prefix + entry.name] = entry.stat(follow_symlinks=False).st_size
    return sizes


def _manifest(folder: Path) -> dict[str, int] | None:
    try:
        sizes = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return sizes if isinstance(sizes, dict) else None


def is_intact(folder: Path) -> bool:
    """Whether all that was published in a folder is still there, at its size."""
    written = _manifest(folder)
    return written is not None and written.items() <= _sizes(folder).items()


def _keep(entry: Path, place: Path) -> None:
    """Move something of the user's to a place, or beside it if that is taken."""
    marks = chain(["yours"], (f"yours-{number}" for number in count(2)))
    names = chain([place], (place.with_name(f"{place.stem}.{mark}{place.suffix}") for mark in marks))
    entry.rename(free := next(name for name in names if not os.path.lexists(name)))
    if free != place:
        log.warning("%s was not as wqgeo had written it, so it is kept as %s", place, free.name)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder against other writers, after finishing any swap that a kill cut short."""
    folder = _followed(folder)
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
    if not folder.exists() and _beside(_followed(folder), "old").exists():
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
        if (written := _manifest(old)) is None:
            _keep(old, folder)
            return
        # Edited outputs go last, so that they take no name from the user's own files.
        for name, size in sorted(_sizes(old).items(), key=lambda entry: entry[0] in written):
            # SQLite's side files belong to the old GeoPackage and would corrupt the new one.
            is_side_file = name.endswith(("-wal", "-shm")) and name[: -len("-wal")] in written
            if written.get(name) != size and not is_side_file and os.path.lexists(old / name):
                place = folder / name
                _keep(old / name, place if place.parent.is_dir() else folder / place.name)
    shutil.rmtree(old)


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `folder` if the block succeeds. Users' files and edits carry over."""
    folder = _followed(folder)
    with locked(folder):
        if folder.exists() and not (folder / MANIFEST).exists() and (folder.is_file() or any(folder.iterdir())):
            raise WqgeoError(f"{folder} exists and was not made by wqgeo. Move it, or choose another --out.")
        staging = _beside(folder, "new")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            (staging / MANIFEST).write_text(json.dumps(_sizes(staging), sort_keys=True))
            if folder.exists():
                folder.rename(_beside(folder, "old"))
            staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            _settle(folder)


def _claim(path: Path) -> None:
    """Note a name as wqgeo's, after moving aside what a user keeps under it."""
    ledger, line = path.with_name(LEDGER), os.fsencode(path.name)
    if os.path.lexists(path):
        if ledger.exists() and line in ledger.read_bytes().splitlines():
            return
        _keep(path, path)
    with ledger.open("ab") as file:  # one short append, so several writers need no lock
        file.write(line + b"\n")


@contextmanager
def publishing_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield staging
        if CACHE not in path.parts:
            _claim(path)
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Share a file's bytes under a second name, where the file system can."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
