"""The quantiles that users ask for, in percent."""

import re
from collections.abc import Sequence

import numpy as np

from windahead.errors import InputError

Percents = str | Sequence[float]
DECILES = "10:90:10"


def parse_percents(levels: Percents) -> list[float]:
    """Percents from `5,50,95`, from `1:99` or `10:90:10`, or from numbers. All below 1 are probabilities."""
    text = levels if isinstance(levels, str) else ",".join(map(str, levels))
    found: list[float] = []
    try:
        for part in re.split(r"[,;\s]+", re.sub("[qp%]", "", text.lower()).strip()):
            first, last, step = (*map(float, part.split(":")), 1)[:3] if ":" in part else (float(part), float(part), 1)
            found += np.arange(max(first, 0), min(last, 100) + 1e-9, max(step, 0.01)).tolist() or [0]
    except ValueError:
        found = [0]
    found = sorted({round(level * (100 if max(found) < 1 else 1), 6) for level in found})
    if found[0] < 1 or found[-1] > 99 or len(found) > 200:
        raise InputError(
            f"--quantiles: '{text}' is not valid. Give up to 200 levels from 1 to 99, like 5,50,95 or 1:99."
        )
    return found


def column_name(level: float) -> str:
    return f"q{level:g}"
