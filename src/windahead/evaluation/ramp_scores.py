"""Scores of ramp warnings, beside those of climatology. The `direction` axis holds rises, then falls."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import arrays
from windahead.fleet.fleet import Fleet
from windahead.products.scenarios import Ramp
from windahead.products.units import Units

_DIRECTIONS = ("rise", "fall")
_KEYS = ("model", "level", "direction")
_TERMS = ("n", "brier", "climatology_brier", "hits", "misses", "false_alarms")
_CLIMATOLOGY_READINGS = 10_000_000  # about the most that are read at once; a longer history is thinned

RampSums = Float[np.ndarray, "term direction unit"]  # the terms are `_TERMS`
RampRow = tuple[str | float, ...]  # `_KEYS`, then `_TERMS`


def usual_rates(fleet: Fleet, units: Units, ramp: Ramp, until: int) -> Float[np.ndarray, "direction unit"]:
    """Climatology: the share of the steps before `until` that ended a rise, and a fall."""
    stamps = fleet.stamps(until)
    readings = len(stamps) * len(fleet.names) * ramp.steps
    ends = stamps[:: 1 + readings // _CLIMATOLOGY_READINGS]
    steps_back = np.arange(ramp.steps, -1, -1)
    window_mw, _ = units.actuals(fleet.actual_mw(ends - steps_back[:, None] * fleet.step, until))
    window = window_mw / units.capacity
    before = window[:-1]
    at_end = window[-1]

    # Each is a path of one step, from the window's lowest or highest value to its end.
    rose, _ = ramp.events(np.stack([np.fmin.reduce(before), at_end]))
    _, fell = ramp.events(np.stack([np.fmax.reduce(before), at_end]))
    has_gap = np.isnan(at_end + before[-1])
    came = np.where(has_gap, np.nan, np.concatenate([rose, fell]))
    return arrays.fill(arrays.mean(came, 1), 0)


def sums(
    ramp: Ramp,
    probability: Float[np.ndarray, "direction lead unit"],
    usual: Float[np.ndarray, "direction unit"],
    actual: Float[np.ndarray, "lead+1 unit"],
) -> RampSums:
    """One origin's sums over leads. A lead counts if it has a reading, and so has the step before it.

    Args:
        ramp: What counts as a ramp, and as a warning.
        probability: That a ramp ends at each lead, as forecast.
        usual: The same by climatology.
        actual: Shares of capacity, at the origin and then at each lead.
    """
    came = ramp.events(actual)
    warned = probability >= ramp.warn
    terms = {
        "n": np.ones_like(probability),
        "brier": (probability - came) ** 2,
        "climatology_brier": (usual[:, None] - came) ** 2,
        "hits": warned & came,
        "misses": ~warned & came,
        "false_alarms": warned & ~came,
    }
    measured = ~np.isnan(actual[1:] + actual[:-1])
    return np.stack([terms[name] for name in _TERMS]).sum(axis=2, where=measured)


def rows(model: str, units: Units, by_origin: Mapping[int, RampSums]) -> list[RampRow]:
    """One fit's sums over its origins, for each level and direction."""
    if not by_origin:
        return []
    total = np.sum([by_origin[origin] for origin in sorted(by_origin)], axis=0)
    found: list[RampRow] = []
    for level in dict.fromkeys(units.levels):
        in_level = np.array(units.levels) == level
        for index, direction in enumerate(_DIRECTIONS):
            terms = total[:, index, in_level].sum(axis=1)
            found.append((model, level, direction, *terms.tolist()))
    return found


def table(fit_rows: list[RampRow]) -> pl.DataFrame:
    """The scores of all fits together, with a row for each model, level and direction."""
    by_fit = pl.DataFrame(fit_rows, [*_KEYS, *_TERMS], orient="row")
    summed = by_fit.group_by(_KEYS, maintain_order=True).sum()
    return summed.with_columns(
        pl.col("brier", "climatology_brier") / pl.col("n"),
        pl.col("n", "hits", "misses", "false_alarms").cast(pl.Int64),
    ).fill_nan(None)
