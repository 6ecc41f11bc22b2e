"""The package's own rules."""

import ast
import tomllib

from helpers import PACKAGE

ORDER = [
    "core",
    "config",
    "sources",
    "geo",
    "cube",
    "windows",
    "networks",
    "models",
    "evaluation",
    "products",
    "workflows",
    "cli",
]


def test_each_folder_imports_only_from_those_before_it():
    wrong = []
    for folder in ORDER:
        for file in (PACKAGE / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
                parts = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                if parts[:1] == ["wqgeo"] and ORDER.index(parts[1]) > ORDER.index(folder):
                    wrong.append((file.name, node.module))
    assert wrong == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(file.parent.relative_to(PACKAGE.parent).parts) for file in PACKAGE.rglob("__init__.py")} <= set(
        listed
    )
