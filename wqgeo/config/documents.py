"""YAML as people type it, turned into plain dictionaries, lists and text.

Values stay text for the schema to read: YAML would make 7 of `007`, 600 of `+10:00` and false of `NO`. None of
YAML's constructors is called, so no document can run code.
"""

import re
from itertools import pairwise
from typing import Any

import yaml

from wqgeo.core.errors import WqgeoError
from wqgeo.core.limits import MAX_NESTING, MAX_PIPELINE_BYTES, MAX_PIPELINE_VALUES

# What word processors, web pages and Chinese keyboards put for a space or a minus.
LOOKALIKES = str.maketrans({"\t": " ", "\xa0": " ", "\u3000": "  ", "\u2212": "-", "\u200b": ""})
CURLY_QUOTES = "“”„‘’‚«»"
EMPTY = ("", "~", "null", "Null", "NULL")
# In these lists any count of numbers is valid, so the schema could not notice a decimal comma.
NUMBER_LISTS = ("missing", "nodata", "depth")
TOO_DEEP = f"is nested too deeply: over {MAX_NESTING} levels. Simplify it."


def _mistake(node: yaml.Node, message: str) -> WqgeoError:
    return WqgeoError(f"line {node.start_mark.line + 1}: {message}")


def _is_bare(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None


def _before(node: yaml.Node, count: int) -> str:
    mark: Any = node.start_mark
    return mark.buffer[max(0, mark.pointer - count) : mark.pointer]


def _refuse_decimal_comma(first: yaml.Node, second: yaml.Node) -> None:
    """`4,5` between brackets is two items to YAML."""
    if _is_bare(second) and second.value[:1].isdigit() and re.fullmatch(r"\d,", _before(second, 2)):
        raise _mistake(
            second,
            f"'{first.value},{second.value}' has a comma between digits. Write a number with a decimal point and "
            "no thousands separator, or put a space after the comma between two values.",
        )


def _text(node: yaml.Node) -> str:
    text = node.value
    if not (_is_bare(node) and text and text[0] in CURLY_QUOTES):
        return text
    if len(text) < 2 or text[-1] not in CURLY_QUOTES:
        raise _mistake(node, f'{text} begins with a curly quotation mark. Put the value in straight ones (").')
    return text[1:-1]


class _Document:
    """Writes out each alias, so that --set changes one place only, and counts what that makes."""

    def __init__(self) -> None:
        self.values = self.characters = 0

    def value(self, node: yaml.Node, depth: int = 0) -> Any:
        self.values += 1
        self.characters += len(node.value)
        if depth > MAX_NESTING:
            raise WqgeoError(TOO_DEEP)
        if self.values > MAX_PIPELINE_VALUES or self.characters > 10 * MAX_PIPELINE_BYTES:
            raise _mistake(node, f"with its aliases the file is over {MAX_PIPELINE_VALUES:,} values long. Simplify it.")
        if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            raise _mistake(node, "a pipeline has no tags. Remove it, or quote a value that begins with '!'.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value if item.value or not _is_bare(item)]
        return _text(node)

    def setting(self, name: str, node: yaml.Node, depth: int = 0) -> Any:
        """The value of a key, or None if it is empty."""
        if _is_bare(node) and node.value in EMPTY:
            return None
        if name.lower() in NUMBER_LISTS:
            if _is_bare(node) and ", " in node.value:
                raise _mistake(node, f"put a list in brackets, as in [{node.value}].")
            for first, second in pairwise(node.value if isinstance(node, yaml.SequenceNode) else ()):
                _refuse_decimal_comma(first, second)
        return self.value(node, depth)

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        previous: yaml.Node = node
        for key, value in node.value:
            if not isinstance(name := self.value(key, depth), str):
                raise _mistake(key, "a key must be a word. Quote a value that begins with { or [.")
            if name in entries:
                raise _mistake(key, f"the key '{name}' is given twice. Keep one, or join the two.")
            if node.flow_style and value.value == "" and _is_bare(value) and _before(value, 1) != ":":
                _refuse_decimal_comma(previous, key)
                raise _mistake(
                    key, f"'{name}' has no value. Write `key: value` with a space, and quote text that holds , or {{."
                )
            entries[name], previous = self.setting(name, value, depth), value
        shared = entries.pop("<<", [])
        for defaults in shared if isinstance(shared, list) else [shared]:
            if not isinstance(defaults, dict):
                raise _mistake(node, "`<<` takes the alias of a block of keys, such as *usual.")
            entries = defaults | entries
        return entries


def _remedy(line: str) -> str:
    if "\\" in line:
        return "Write a Windows path with / or in single quotation marks"
    if set(line) & set(CURLY_QUOTES):
        return 'Use straight quotation marks (")'
    if set(line) & set("：，"):
        return "Use the ASCII colon and comma, with a space after each"
    return "Line up the keys of a block, put a space after each colon, and quote values that hold {, * or ': '"


def parse_yaml(text: str, key: str = "") -> Any:
    """A whole document, or the value of one `key`."""
    if tab := re.search(r"^ *\t[ \t]*[^\s#]", text, re.MULTILINE):
        number = text.count("\n", 0, tab.start()) + 1
        raise WqgeoError(f"line {number}: is indented with a tab, which YAML forbids. Indent with spaces.")
    text = text.translate(LOOKALIKES)
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # The context is where the unfinished key or quotation began.
        is_scan = isinstance(error, yaml.scanner.ScannerError)
        mark: Any = (is_scan and error.context_mark) or error.problem_mark
        line = "".join(text.splitlines()[mark.line : mark.line + 1])
        raise WqgeoError(f"line {mark.line + 1}: not valid YAML: {error.problem}. {_remedy(line)}.") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise WqgeoError("holds characters that are not text. Save it as plain text in UTF-8.") from None
    except RecursionError:
        raise WqgeoError(TOO_DEEP) from None
    return root and _Document().setting(key, root)
