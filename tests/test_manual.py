"""The manual agrees with the product. The tutorials' own tests run their commands."""

import re
import runpy
import shlex

import pytest
import typer
from helpers import PACKAGE

from wqgeo.cli.main import app
from wqgeo.core import limits

DOCS = PACKAGE.parent / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def test_the_reference_is_the_schema_s():
    assert text_of(DOCS / "reference.md") == runpy.run_path(DOCS / "reference.py")["reference"](), "run `make docs`"


@every_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.+)", text_of(target))
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.relative_to(DOCS)}" not in text_of(PAGES[0])] == []


def test_commands_and_scripts_exist_as_shown():
    commands, shown = typer.main.get_command(app).commands, set()
    blocks = "".join(block for page in PAGES for block in re.findall(r"(?s)```sh\n(.*?)```", text_of(page)))
    for line in re.findall(r"(?m)(?:^|-m )wqgeo (.+)", blocks.replace("\\\n", " ")):
        name, *arguments = shlex.split(line, comments=True)
        commands[name].make_context(name, arguments)
        shown.add(name)
    assert shown >= {"init", "check", "build", "train", "backtest", "forecast", "run", "benchmark", "tune", "fetch"}
    assert [name for name in commands if f"| `{name}" not in text_of(DOCS / "commands.md")] == []
    assert [name for name in re.findall(r"python (perf/\S+)", blocks) if not (DOCS.parent / name).exists()] == []


def test_every_limit_is_stated():
    numbers = set(re.findall(r"\d+", text_of(DOCS / "limits.md").replace(",", "")))
    assert [name for name, value in vars(limits).items() if name.isupper() and str(value) not in numbers] == []
