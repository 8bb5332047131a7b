"""Matching farms by name, so that a model works on a fleet whose farms are reordered, dropped or new."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Int

from windahead.io.tables import name_key


def positions(names: Sequence[str], among: Sequence[str]) -> Int[np.ndarray, " farm"]:
    """Where each name stands in `among`, or -1.

    A model's tables by farm end with a row for farms that training never saw, which the -1 then picks.
    """
    index = _index(tuple(among))
    return np.array([index.get(name_key(name), -1) for name in names], int)


@lru_cache(maxsize=32)
def _index(names: tuple[str, ...]) -> dict[str, int]:
    return {name_key(name): position for position, name in enumerate(names)}
