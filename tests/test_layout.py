"""The package's own rules."""

import ast
import subprocess
import sys
import tomllib

import pytest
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


def imported(file):
    """Dotted names, from statements at any depth."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_folder_imports_only_from_those_before_it():
    """The top level hands out the workflows, so only the commands may use it."""
    assert {file.parent.name for file in PACKAGE.glob("*/__init__.py")} == set(ORDER)
    wrong = [
        (file.name, name)
        for place, folder in enumerate(ORDER[:-1], 1)
        for file in (PACKAGE / folder).rglob("*.py")
        for name in imported(file)
        if name.split(".")[0] == "wqgeo" and not name.startswith(tuple(f"wqgeo.{known}." for known in ORDER[:place]))
    ]
    assert wrong == []


@pytest.mark.parametrize(("library", "folders"), [("zarr", {"cube"}), ("torch", {"networks", "models", "workflows"})])
def test_a_library_stays_in_its_folders(library, folders):
    users = [file for file in PACKAGE.rglob("*.py") if any(name.split(".")[0] == library for name in imported(file))]
    assert {file.relative_to(PACKAGE).parts[0] for file in users} == folders


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("wqgeo.cli.main", "numpy pydantic"),  # so that --help is instant
        ("checks, timings", "pandas xarray scipy pyproj polars zarr"),  # perf/device runs on a bare machine
    ],
)
def test_light_imports_stay_light(modules, absent):
    program = f"import sys, {modules}; print(*sys.modules.keys() & {absent.split()})"
    folder = PACKAGE.parent / "perf/device"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True).split() == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(file.parent.relative_to(PACKAGE.parent).parts) for file in PACKAGE.rglob("__init__.py")} <= set(
        listed
    )
