"""Recognising a known word however it is typed."""

import re
import unicodedata
from collections.abc import Iterable


def squeezed(word: str) -> str:
    """A word without letter case, width, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", word).casefold())


def respelled(word: str, known: Iterable[str]) -> str:
    """The known word that is meant, such as `time_format` by `Time Format`; or else the word as it is."""
    choices = list(known)
    if word in choices:
        return word
    wanted = squeezed(word)
    return next((choice for choice in choices if squeezed(choice) == wanted), word)
