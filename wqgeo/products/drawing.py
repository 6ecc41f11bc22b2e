"""What all pictures share: colours, grids of panels, and SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colour-blind-safe colours.
BLUE, VERMILION, GREY, INK = "#0072b2", "#d55e00", "#8a8a8a", "#222222"
COLOURS = (BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
MARKERS = "os^Dv"
# Each status's colour, and its shape in matplotlib and in QGIS, which says the same again.
STATUS_STYLES = {
    "alert": (VERMILION, "^", "triangle"),
    "clear": (BLUE, "o", "circle"),
    "no_data": (GREY, "X", "diamond"),
}


@contextmanager
def plain_text() -> Iterator[None]:
    """For making figures that hold users' names, in which dollar signs are not mathematics."""
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        yield


def line_style(index: int) -> dict[str, Any]:
    """A colour and a marker. The pair is different for the first 35."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)], "markersize": 4}


def panels(
    titles: Sequence[str], columns: int = 3, size: tuple[float, float] = (3.7, 2.7)
) -> tuple[Figure, list[Axes]]:
    """A figure with a panel for each title."""
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    cells = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for axes, title in zip(cells, titles, strict=True):
        axes.set_title(title, fontsize=9, loc="left", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, cells


def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    # Text stays text, so the browser finds fonts for scripts that matplotlib lacks.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wqgeo"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", dpi=130, metadata={"Date": None})
    return buffer.getvalue()
