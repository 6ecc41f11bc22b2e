"""Short digests that change whenever an input does."""

import hashlib
import json
import stat
from pathlib import Path

import numpy as np


def fingerprint(*parts: object) -> str:
    """A digest of arrays and of values that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
    return digest.hexdigest()[:32]


def file_signature(path: Path) -> str:
    """Changes when a file, or any file in a folder, does. The content is not read."""
    status = path.stat()
    statuses = [file.stat() for file in sorted(path.rglob("*"))] if stat.S_ISDIR(status.st_mode) else [status]
    # The change time catches a revised file that was copied in with its old size and date.
    states = [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses]
    return f"{path}:{states[0] if len(states) == 1 else fingerprint(states)}"
