"""QARTOD's quality codes."""

import re

PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING = 1, 2, 3, 4, 9
FLAG_ATTRIBUTES = {
    "flag_values": [PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING],
    "flag_meanings": "pass not_evaluated suspect fail missing",
}

_WORDS = {
    MISSING: "missing",
    NOT_EVALUATED: "not_?eval|unknown|no_qc|not_checked",
    SUSPECT: "suspect|questionable|probably_bad|interpolated|estimated|changed",
    PASS: "pass|(?<!not_)good",
}


def code_for(meaning: str) -> int:
    """The QARTOD code for a word of another scheme's `flag_meanings`. Whatever else it names is a fault."""
    return next((code for code, words in _WORDS.items() if re.search(words, meaning.lower())), FAIL)
