"""Follow a page of the manual as its reader would."""

import io
import logging
import re
import shlex
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

from wqgeo.cli.main import main

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_page(page: Path, folder: Path) -> str:
    """Write a page's files and run its `wqgeo` commands, in order, in `folder`; gives what they printed.

    A block is a file if it follows a line ``<!-- file: NAME -->``. Shell lines that do not start with `wqgeo`, such
    as ``export`` or ``cd``, are skipped: the test prepares the data and the environment.
    """
    printed = []
    with chdir(folder):
        for name, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
            if name:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(text, encoding="utf-8")
            elif language == "sh":
                lines = [line for line in text.replace("\\\n", " ").splitlines() if line.startswith("wqgeo ")]
                printed += [_run(line) for line in lines]
    assert printed, f"{page} has no wqgeo command"
    return "".join(printed)


def _run(line):
    output = io.StringIO()
    with (
        patch.object(sys, "argv", shlex.split(line, comments=True)),
        patch.multiple(logging.getLogger("wqgeo"), handlers=[], propagate=True),  # undoes the command's logging
        redirect_stdout(output),
        redirect_stderr(output),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    assert not stopped.value.code, f"`{line}` ended with status {stopped.value.code}:\n{output.getvalue()}"
    return output.getvalue()
