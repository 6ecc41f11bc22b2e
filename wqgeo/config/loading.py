"""Reading a pipeline file and applying ``--set`` to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml

from wqgeo.config.pipeline import Pipeline
from wqgeo.core.errors import WqgeoError, located

DEFAULT_FILE = "pipeline.yaml"
MAX_VALUES = 200_000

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


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema. YAML would read `007` as 7, `+10:00` as 600 and `NO` as false."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse_yaml(content: bytes | str) -> Any:
    remaining = MAX_VALUES

    def unshared(value: Any) -> Any:
        # Aliases are copied, so that --set changes one place only.
        nonlocal remaining
        if (remaining := remaining - 1) < 0:
            raise RecursionError
        if isinstance(value, dict):
            return {key: unshared(item) for key, item in value.items()}
        return [unshared(item) for item in value] if isinstance(value, list) else value

    try:
        return unshared(yaml.load(content, _Loader))
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise WqgeoError(
            f"{line}not valid YAML: {error.problem}. Indent with spaces, and quote values that hold {{, * or ': '."
        ) from None
    except yaml.YAMLError:
        raise WqgeoError("is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise WqgeoError(f"is nested too deeply or holds over {MAX_VALUES:,} values. Simplify it.") from None


def _assign(node: Any, keys: list[str], value: Any, above: tuple[str, ...] = ()) -> Any:
    if not keys:
        return value
    key, *rest = keys
    if isinstance(node, list):
        if not (key.isdecimal() and int(key) < len(node)):
            raise WqgeoError(f"'{above[-1]}' is a list of {len(node)}. Choose an item by its number, from 0.")
        node[int(key)] = _assign(node[int(key)], rest, value, (*above, key))
        return node
    if not isinstance(node, dict):
        short = next((SHORT_FORMS[name] for name in reversed(above[-2:]) if name in SHORT_FORMS), None)
        node = {short: node} if short and node is not None else {}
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
            is_pattern = key.endswith("path") and not text.startswith("[")
            pairs.append((key.strip(), text if is_pattern else _parse_yaml(text)))
    return pairs


def find_pipeline(path: str | Path) -> Path:
    """The pipeline file that a path means: itself, or the default file in that folder."""
    file = Path(path) / DEFAULT_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise WqgeoError(f"{file}: no such pipeline file. Check the path, or create one with `wqgeo init`.")
    return file.absolute()


def load_pipeline(file: Path, overrides: Overrides = ()) -> Pipeline:
    """Read and check a pipeline file."""
    with located(file):
        data = _parse_yaml(file.read_bytes())
        if not isinstance(data, dict):
            raise WqgeoError("expected `key: value` lines. `wqgeo init` writes an example.")
        for key, value in override_pairs(overrides):
            with located(f"--set {key}"):
                _assign(data, key.split("."), value)
        return Pipeline.parse({"name": file.stem} | data, folder=file.parent)
