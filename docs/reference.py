"""Write reference.md from the pipeline's schema: `make docs`."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from wqgeo.config.fields import Duration, Length, Section, literal_words
from wqgeo.config.pipeline import Pipeline, Split
from wqgeo.core.steps import format_duration

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Pipeline reference

<!-- Generated from the schema by `make docs`. Edit the docstrings in wqgeo/config instead. -->

Every key of [the pipeline file](pipeline.md). The models' own options are in [Models](models.md) and
[Networks](networks.md).
"""


def meanings(section: type) -> dict[str, str]:
    """The docstring under each field, inherited ones included."""
    parents = [parent for parent in section.__mro__[::-1] if issubclass(parent, Section)]
    return {
        field.target.id: text.value.value
        for parent in parents
        for field, text in pairwise(ast.parse(inspect.getsource(parent)).body[0].body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def inner_section(annotation: Any) -> tuple[type[Section], str] | None:
    """The section within a type, and `.NAME` if the user names each one."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return None if annotation is Split else (annotation, "")
    for section, suffix in filter(None, map(inner_section, get_args(annotation))):
        return section, suffix + ".NAME" * (get_origin(annotation) is dict)
    return None


def default_of(field: FieldInfo, meaning: str) -> str:
    value = field.default
    if "Default" in meaning or field.default_factory or value is None or isinstance(value, Section):
        return ""
    if field.is_required():
        return " **Required.**"
    if isinstance(value, int) and value and {get_args(Duration)[1], get_args(Length)[1]} & set(field.metadata):
        value = format_duration(value)
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return f" Default: `{text.lower() if isinstance(value, bool) else text}`."


def parts(section: type[Section], place: str, seen: dict[type, str]) -> Iterator[str]:
    seen[section], rows, inner, texts = place, [], [], meanings(section)
    for name, field in sorted(section.model_fields.items(), key=lambda item: item[0] not in section.__annotations__):
        key, meaning = f"`{name}`", texts[name]
        if found := inner_section(field.annotation):
            if found[0] not in seen:
                seen[found[0]] = f"{place}.{name}{found[1]}".lstrip(".")
                inner.append(found[0])
            key = f"[{key}](#{seen[found[0]].replace('.', '').lower()})"
        elif (words := literal_words(field.annotation)) and not all(f"`{word}`" in meaning for word in words):
            meaning += f" One of {', '.join(f'`{word}`' for word in words)}." * (len(words) > 1)
        rows.append(f"| {key} | {meaning}{default_of(field, meaning)} |\n")
    yield f"\n## {place or 'Top level'}\n\n{section.__doc__}\n\n| Key | Meaning |\n|---|---|\n"
    yield from rows
    for child in inner:
        yield from parts(child, seen[child], seen)


def reference() -> str:
    return HEAD + "".join(parts(Pipeline, "", {}))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
