"""Errors that are the user's to fix, and helpers for wording them."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from lzma import LZMAError
from tarfile import TarError
from zipfile import BadZipFile


class WqgeoError(Exception):
    """A mistake in the inputs or settings. The message names the file, the place and the remedy."""

    exit_status = 2

    def __init__(self, message: str, code: str = "bad_input", stations: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.code, self.stations = code, tuple(stations)  # what `check` reports it as, and whom it concerns
        self.places: list[object] = []  # the files and keys in front of the message, innermost first


class StaleDataError(WqgeoError):
    """No station has reported recently enough to forecast from."""

    exit_status = 3


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(wrong.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {listing(by_folded.values(), 30)}."


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file or key in front of any user error raised inside."""
    try:
        yield
    except WqgeoError as error:
        error.places.append(place)
        error.args = (f"{place}: {error}",)
        raise


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    """Report a library's failure to open or decode a file as the user's error, with the file's name."""
    with located(path):
        try:
            yield
        except (OSError, EOFError, ValueError, RuntimeError, BadZipFile, TarError, LZMAError, zlib.error) as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise WqgeoError(
                f"cannot be read as {kind} ({reason}). Check that the file is whole and of that kind."
            ) from error
