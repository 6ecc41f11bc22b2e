"""Reading a pipeline file and applying ``--set`` to it."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import webencodings

from wqgeo.config.documents import TOO_DEEP, parse_yaml
from wqgeo.config.pipeline import Pipeline
from wqgeo.core.errors import WqgeoError, located
from wqgeo.core.limits import MAX_NESTING, MAX_PIPELINE_BYTES
from wqgeo.core.spelling import respelled

DEFAULT_FILE = "pipeline.yaml"

Overrides = Mapping[str, Any] | Sequence[str]

# The key that a bare word stands for, so that `--set forecast.model.epochs=3` extends `model: xfmnet`.
SHORT_FORMS = {
    "model": "name",
    "models": "name",
    "variable": "name",
    "variables": "name",
    "stations": "path",
    "catchments": "path",
}
# Blocks whose keys are the user's columns or stations, where `T1` and `t_1` may be two.
OWN_KEYS = ("variables", "links", "labels", "constraints")


def _assign(node: Any, keys: list[str], value: Any, above: tuple[str, ...] = ()) -> Any:
    if not keys:
        return value
    key, *rest = keys
    if key == "0" and isinstance(node, dict) and above[-1:] in (("observations",), ("alerts",)):
        node = [node]  # a single entry needs no dash
    if isinstance(node, list):
        if not (key.isdecimal() and int(key) < len(node)):
            raise WqgeoError(f"'{above[-1]}' is a list of {len(node)}. Choose an item by its number, from 0.")
        node[int(key)] = _assign(node[int(key)], rest, value, (*above, key))
        return node
    if not isinstance(node, dict):
        short = next((SHORT_FORMS[name] for name in map(str.lower, above[:-3:-1]) if name in SHORT_FORMS), None)
        node = {short: node} if short and node is not None else {}
    if not (above and above[-1].lower() in OWN_KEYS):
        key = respelled(key, map(str, node))
    node[key] = _assign(node.get(key), rest, value, (*above, key))
    return node


def override_pairs(overrides: Overrides) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return [(key, str(value) if isinstance(value, Path) else value) for key, value in overrides.items()]
    pairs = []
    for setting in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = setting.partition("=")
        with located(f"--set {setting}"):
            if not equals:
                raise WqgeoError("write it as key.path=value.")
            # A file pattern such as `{station}.csv` or `*.csv` is text, though YAML would disagree.
            is_pattern = key.strip().lower().endswith("path") and not text.startswith("[")
            pairs.append((key.strip(), text if is_pattern else parse_yaml(text, key.rpartition(".")[2])))
    return pairs


def find_pipeline(path: str | Path) -> Path:
    """The pipeline file that a path means: itself, or the default file in that folder."""
    file = Path(path) / DEFAULT_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise WqgeoError(f"{file}: no such pipeline file. Check the path, or create one with `wqgeo init`.")
    return file.absolute()


def _read(file: Path) -> str:
    if file.stat().st_size > MAX_PIPELINE_BYTES:
        raise WqgeoError(f"is over {MAX_PIPELINE_BYTES:,} bytes, too large for a pipeline file. Name the YAML file.")
    try:
        return webencodings.decode(file.read_bytes(), "utf-8", errors="strict")[0]
    except UnicodeDecodeError:
        raise WqgeoError("is not UTF-8 text. Save it as UTF-8.") from None


def load_pipeline(file: Path, overrides: Overrides = ()) -> Pipeline:
    """Read and check a pipeline file."""
    with located(file):
        data = parse_yaml(_read(file))
        if not isinstance(data, dict):
            raise WqgeoError("expected `key: value` lines. `wqgeo init` writes an example.")
        for key, value in override_pairs(overrides):
            with located(f"--set {key}"):
                if key.count(".") > MAX_NESTING:
                    raise WqgeoError(TOO_DEEP)
                _assign(data, key.split("."), deepcopy(value))
        name = respelled("name", data)
        return Pipeline.parse(data | {name: data.get(name) or file.stem}, folder=file.parent)
