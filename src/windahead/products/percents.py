"""The quantiles that users ask for, in percent."""

import re
from collections.abc import Sequence

import numpy as np

from windahead.errors import bad_argument, typed

Percents = str | Sequence[float]
DECILES = "10:90:10"
LOWEST_PERCENT = 0.1  # the extremes of `models/quantiles.py`
HIGHEST_PERCENT = 99.9
_PERCENT_MARK = re.compile("[qp%]", re.IGNORECASE)  # q10, P10 and 10% all mean 10
_MOST_PERCENTS = 200  # each is a column of the table
_FINEST_STRIDE = 0.01  # of a range, so that a stride of 0 makes no endless list
_JUST_BEYOND = 1e-9  # makes a range include its end
_DECIMALS = 6  # 0.07 * 100 is 7.000000000000001, and its column must be called q7


def parse_percents(percents: Percents) -> list[float]:
    """Distinct percents in rising order.

    Args:
        percents: Numbers, or text like `5,50,95`, `q10 q90`, `1:99` or `10:90:10` (first, last and stride). If all
            are below 1 and bare, they are taken as probabilities: `0.1` is q10, but `0.1%` and `q0.1` are q0.1.
    """
    text = percents if isinstance(percents, str) else ",".join(map(str, percents))
    try:
        return _checked(_numbers_in(text), is_marked=bool(_PERCENT_MARK.search(text)))
    except ValueError:
        advice = f"Give up to {_MOST_PERCENTS} percents from {LOWEST_PERCENT} to {HIGHEST_PERCENT}"
        raise bad_argument(typed("quantiles"), text, f"is not valid. {advice}, like 5,50,95 or 1:99 or 0.1%.") from None


def _numbers_in(text: str) -> list[float]:
    bare = _PERCENT_MARK.sub("", text).strip()
    numbers = []
    for term in re.split(r"[,;\s]+", bare):
        numbers += _expanded(term)
    return numbers


def _expanded(term: str) -> list[float]:
    """The numbers that `first`, `first:last` or `first:last:stride` stands for."""
    first, *rest = map(float, term.split(":"))
    last = rest[0] if rest else first
    stride = rest[1] if len(rest) > 1 else 1
    numbers = np.arange(max(first, 0), min(last, 100) + _JUST_BEYOND, max(stride, _FINEST_STRIDE))
    if not len(numbers):
        raise ValueError(f"{term} holds no percent")
    return numbers.tolist()


def _checked(numbers: list[float], is_marked: bool) -> list[float]:
    scale = 100 if max(numbers) < 1 and not is_marked else 1
    percents = sorted({round(number * scale, _DECIMALS) for number in numbers})
    if min(percents) < LOWEST_PERCENT or max(percents) > HIGHEST_PERCENT or len(percents) > _MOST_PERCENTS:
        raise ValueError("the percents are out of range, or too many")
    return percents


def column_name(percent: float) -> str:
    """The heading of a quantile's column, like `q10` or `q2.5`."""
    return f"q{percent:g}"
