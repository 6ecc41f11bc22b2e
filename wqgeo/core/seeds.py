"""Keeping the caller's random state."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np


@contextmanager
def global_seeds_kept() -> Iterator[None]:
    """Undo what a library does when it seeds every generator in the process, and notes that in the environment."""
    states = random.getstate(), np.random.get_state()
    try:
        with patch.dict(os.environ):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
