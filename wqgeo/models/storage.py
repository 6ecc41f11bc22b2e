"""A saved model: a folder of JSON and safetensors, never a pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from wqgeo.core.errors import WqgeoError

FORMAT_VERSION = 1
RECORD_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"

Arrays = dict[str, np.ndarray]
Array = TypeVar("Array")


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays that were `prefixed` with this."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def write_model(folder: Path, record: dict[str, Any], arrays: Arrays) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1, ensure_ascii=False)
    (folder / RECORD_FILE).write_text(text, encoding="utf-8")
    save_file({name: np.array(array, order="C") for name, array in arrays.items()}, folder / WEIGHTS_FILE)


def read_arrays(folder: Path) -> Arrays:
    try:
        return load_file(folder / WEIGHTS_FILE)
    except (OSError, SafetensorError) as error:
        raise WqgeoError(
            f"{folder / WEIGHTS_FILE} is missing or damaged ({error}). Run `wqgeo train --force`."
        ) from error


def read_record(folder: Path) -> dict[str, Any]:
    """A saved model's JSON, with `trained_until` as an instant."""
    try:
        record = json.loads((folder / RECORD_FILE).read_text(encoding="utf-8"))
        newer = record["format_version"] > FORMAT_VERSION
        record["trained_until"] = int(np.datetime64(record["trained_until"].removesuffix("Z"), "s").astype(int))
    except (OSError, ValueError, KeyError) as error:
        raise WqgeoError(
            f"{folder / RECORD_FILE} is missing or damaged ({error}). Run `wqgeo train --force`."
        ) from error
    if newer:
        raise WqgeoError(f"{folder} was saved by a newer wqgeo. Upgrade wqgeo, or choose another --out.")
    return record


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """The dotted keys whose values differ."""
    changed = []
    for key in dict.fromkeys([*stored, *wanted]):
        old, new = stored.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            changed += [f"{key}.{inner}" for inner in differences(old, new)]
        elif old != new:
            changed.append(key)
    return changed
