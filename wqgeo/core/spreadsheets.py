"""CSV for people who will open it in a spreadsheet."""

from pathlib import Path

import pandas as pd


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table so that no text in it runs as a formula and Excel shows non-Latin names."""
    safe = table.copy()
    for column in table.select_dtypes(include=["object", "string"]):
        safe[column] = table[column].astype("str").str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
    text = safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig")
