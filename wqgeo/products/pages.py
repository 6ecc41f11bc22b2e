"""Self-contained HTML pages. Users' text is escaped, and pictures are inert images."""

import base64
import re
from collections.abc import Mapping
from datetime import tzinfo
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from wqgeo.core.variables import describe
from wqgeo.products.drawing import svg

SHOWN_UNITS = {"degC": "°C", "uS/cm": "µS/cm", "ug/L": "µg/L", "pH": ""}


def shown_unit(unit: str | None) -> str:
    return SHOWN_UNITS.get(unit or "", unit or "")


def _percent(value: float, sign: str = "") -> str:
    return "–" if pd.isna(value) else f"{value:{sign}.0%}"


def _span(text: str) -> str:
    """`3D` as "3 days"."""
    if not (parts := re.fullmatch(r"(\d+) ?([dh])", text.lower())):
        return text
    return f"{parts[1]} {'day' if parts[2] == 'd' else 'hour'}{'s' * (parts[1] != '1')}"


def image_address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg(figure)).decode()}"


def templates() -> Environment:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    return environment


def render_page(template: str, path: Path, attributes: Mapping[Any, Any], zone: tzinfo, **values: Any) -> None:
    def local(time: pd.Timestamp, has_hour: bool = True) -> str:
        return "never" if pd.isna(time) else f"{time.tz_convert(zone):%a %d %b %Y{', %H:%M' * has_hour}}"

    environment = templates()
    environment.filters |= {
        "local": local,
        "span": _span,
        "label": lambda name: describe(name).label,
        "unit": shown_unit,
        "number": lambda value: "–" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}",
        "percent": _percent,
    }
    environment.tests["known"] = pd.notna
    page = environment.get_template(template).render(attributes=attributes, zone=zone, **values)
    path.write_text(page, encoding="utf-8")
