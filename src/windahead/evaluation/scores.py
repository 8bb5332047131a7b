"""Scores by model, unit and lead, as shares of capacity. An error is the actual less the forecast.

Forecasts are first reduced to sums over their origins (`tally`). Tallies of any origins add up, and every score follows
from them (`score_table`), so the service can score its archive piece by piece.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import arrays, clock, parallel
from windahead.errors import bad_argument, typed
from windahead.products.table import Forecasts
from windahead.products.units import TOTAL, Units

ALL_FARMS = "all farms"  # the unit of the rows that hold the mean over farms
MEAN_OF_FARMS = "farm-mean"  # and their level
LOW_PERCENT = 10  # the ends of the 80% interval
HIGH_PERCENT = 90
Sums = dict[str, Float[np.ndarray, "lead unit"]]

_ROUNDING = 1e-7  # so that an error exactly at a threshold is not moved past it by float32
_LEAST_VARIANCE = 1e-12  # a series with less counts as constant, and has no correlation
_ENTRIES_AT_ONCE = 200_000  # origins x leads x units in one thread's batch
_EXTREMES = {"highest_error": np.max, "lowest_error": np.min}  # the entries of a tally that are not sums
_NOT_AVERAGED = {"n": np.add, "max_positive_error": np.fmax, "max_negative_error": np.fmin}  # over farms
_COLUMNS = (
    "n",
    "rmse",
    "mae",
    "bias",
    "correlation",
    "r2",
    "qualified_rate",
    "max_positive_error",
    "max_negative_error",
    "extreme_share",
    "pinball",
    "coverage80",
    "skill",
    "estimated_share",
)
_SUMMARISED = ("rmse", "mae", "pinball", "coverage80", "skill")


@dataclass(frozen=True)
class Thresholds:
    """Errors, as shares of capacity, up to which a forecast qualifies, and beyond which it is extreme or charged."""

    qualified: float = 0.25
    extreme: float = 0.40
    band: float = 0.15

    def __post_init__(self) -> None:
        for name, share in asdict(self).items():
            if not 0 < share <= 1:
                raise bad_argument(typed(name), share, "is not a share of capacity. Give a number above 0 and up to 1.")


def has_interval(forecasts: Forecasts) -> bool:
    """Whether the forecasts have both ends of the 80% interval."""
    return LOW_PERCENT in forecasts.percents and HIGH_PERCENT in forecasts.percents and forecasts.has_quantiles


def score(
    forecasts: Forecasts,
    actual_mw: Float[np.ndarray, "origin lead farm"],
    reference_mw: Float[np.ndarray, "origin lead unit"],
    thresholds: Thresholds,
) -> pl.DataFrame:
    """The `score_table` of one model's forecasts. The arguments are those of `tally`."""
    sums = tally(forecasts, actual_mw, reference_mw, thresholds)
    return score_table(forecasts.model, forecasts.units, forecasts.offsets, [sums])


def tally(
    forecasts: Forecasts,
    actual_mw: Float[np.ndarray, "origin lead farm"],
    reference_mw: Float[np.ndarray, "origin lead unit"],
    thresholds: Thresholds,
) -> Sums:
    """Sums over origins, from which every score follows.

    Args:
        forecasts: One model's.
        actual_mw: The readings, NaN where there is none.
        reference_mw: The means of persistence, against which skill is measured.
        thresholds: Which errors qualify, and which are extreme.
    """

    def tally_of(leads: slice) -> Sums:
        return _tally_leads(forecasts, leads, actual_mw[:, leads], reference_mw[:, leads], thresholds)

    leads_at_once = _ENTRIES_AT_ONCE // (len(forecasts.origins) * len(forecasts.units.names))
    parts = parallel.each(tally_of, parallel.batches(len(forecasts.offsets), leads_at_once))
    sums = {}
    for name in parts[0]:
        sums[name] = np.concatenate([part[name] for part in parts])
    return sums


def _tally_leads(
    forecasts: Forecasts,
    leads: slice,
    farms_mw: Float[np.ndarray, "origin lead farm"],
    reference_mw: Float[np.ndarray, "origin lead unit"],
    thresholds: Thresholds,
) -> Sums:
    capacity = forecasts.units.capacity
    actual_mw, estimated_share = forecasts.units.actuals(farms_mw)
    measured = ~np.isnan(actual_mw)
    actual = arrays.fill(actual_mw / capacity, 0).astype(np.float64)
    mean = (forecasts.mean[:, leads] / capacity).astype(np.float64)
    quantiles = dict(zip(forecasts.percents, forecasts.quantiles[:, :, leads] / capacity, strict=True))
    error = actual - mean
    if has_interval(forecasts):
        covered = (quantiles[LOW_PERCENT] <= actual) & (actual <= quantiles[HIGH_PERCENT])
    else:
        covered = np.full(actual.shape, np.nan)

    terms: dict[str, np.ndarray] = {
        "n": measured,
        "error": error,
        "squared_error": error**2,
        "absolute_error": np.abs(error),
        "actual": actual,
        "squared_actual": actual**2,
        "mean": mean,
        "squared_mean": mean**2,
        "actual_times_mean": actual * mean,
        "qualified": np.abs(error) <= thresholds.qualified + _ROUNDING,
        "extreme": np.abs(error) > thresholds.extreme + _ROUNDING,
        "pinball": _pinball(quantiles, actual.astype(np.float32)),
        "covered": covered,
        "squared_reference_error": (actual - reference_mw / capacity) ** 2,
        "estimated_share": estimated_share,
    }
    sums: Sums = {name: term.sum(axis=0, dtype=np.float64, where=measured) for name, term in terms.items()}
    sums["highest_error"] = error.max(axis=0, where=measured, initial=-np.inf)
    sums["lowest_error"] = error.min(axis=0, where=measured, initial=np.inf)
    return sums


def _pinball(quantiles: dict[float, np.ndarray], actual: np.ndarray) -> Float[np.ndarray, "origin lead unit"]:
    """The pinball loss, as a mean over the quantiles, which are given by their percents."""
    total = np.zeros(actual.shape, np.float32)
    for percent, quantile in quantiles.items():
        miss = actual - quantile
        total += miss * (np.float32(percent / 100) - (miss < 0))
    return total / len(quantiles)


def score_table(model: str, units: Units, offsets: Int[np.ndarray, " lead"], tallies: Sequence[Sums]) -> pl.DataFrame:
    """The scores of the origins of several tallies together.

    Args:
        model: The name for the `model` column.
        units: Those of the tallies.
        offsets: Their leads, in seconds.
        tallies: From `tally`.

    Returns:
        A row for the mean over farms and for each unit, over all leads (where `lead_minutes` is null) and at each.
    """
    scores = _scores(_added_up(tallies))
    lead_minutes = [None, *(offsets // clock.MINUTE).tolist()]
    for name, by_unit in scores.items():
        scores[name] = np.column_stack([_over_farms(name, by_unit[:, : len(units.farm_capacity)]), by_unit])
    # Skill compares RMSEs that have been averaged over farms. It is not the mean of the farms' skills.
    scores["skill"] = 1 - arrays.ratio(scores["rmse"], scores["reference_rmse"])

    names = [ALL_FARMS, *units.names]
    unit_of_row = np.arange(len(names)).repeat(len(lead_minutes))
    keys = {
        "model": model,
        "unit": pl.Series(names).gather(unit_of_row),
        "level": pl.Series([MEAN_OF_FARMS, *units.levels]).gather(unit_of_row),
        "lead_minutes": pl.Series(lead_minutes * len(names), dtype=pl.Int64),
    }
    figures = {name: scores[name].T.ravel() for name in _COLUMNS}
    return pl.DataFrame(keys | figures, nan_to_null=True).with_columns(pl.col("n").cast(pl.Int64))


def _added_up(tallies: Sequence[Sums]) -> Sums:
    """One tally for all the origins, with a row for all leads together before those of each lead."""
    sums = {}
    for name in tallies[0]:
        combine = _EXTREMES.get(name, np.sum)
        by_lead = combine([part[name] for part in tallies], axis=0)
        sums[name] = np.vstack([combine(by_lead, axis=0), by_lead])
    return sums


def _scores(sums: Sums) -> dict[str, Float[np.ndarray, "lead unit"]]:
    has_outcomes = sums["n"] > 0
    average = {name: arrays.ratio(total, sums["n"]) for name, total in sums.items() if name not in _EXTREMES}
    actual_variance = _variance(average["actual"], average["squared_actual"])
    mean_variance = _variance(average["mean"], average["squared_mean"])
    covariance = average["actual_times_mean"] - average["actual"] * average["mean"]
    return {
        "n": sums["n"],
        "rmse": np.sqrt(average["squared_error"]),
        "mae": average["absolute_error"],
        "bias": average["error"],
        "correlation": covariance / np.sqrt(actual_variance * mean_variance),
        "r2": 1 - average["squared_error"] / actual_variance,
        "qualified_rate": average["qualified"],
        "max_positive_error": np.where(has_outcomes, sums["highest_error"], np.nan),
        "max_negative_error": np.where(has_outcomes, sums["lowest_error"], np.nan),
        "extreme_share": average["extreme"],
        "pinball": average["pinball"],
        "coverage80": average["covered"],
        "reference_rmse": np.sqrt(average["squared_reference_error"]),
        "estimated_share": average["estimated_share"],
    }


def _variance(mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    """NaN for a constant series."""
    variance = mean_square - mean**2
    return np.where(variance > _LEAST_VARIANCE, variance, np.nan)


def _over_farms(name: str, by_farm: Float[np.ndarray, "lead farm"]) -> Float[np.ndarray, " lead"]:
    if name in _NOT_AVERAGED:
        return _NOT_AVERAGED[name].reduce(by_farm, axis=1)
    return arrays.mean(by_farm, 1)


def summary(scores: pl.DataFrame) -> pl.DataFrame:
    """From a `score_table`, one row for each model, over all leads, with the lowest farm RMSE first."""
    overall = scores.filter(pl.col("lead_minutes").is_null())
    farm = overall.filter(level=MEAN_OF_FARMS).select("model", pl.col(_SUMMARISED).name.prefix("farm_"))
    total = overall.filter(level=TOTAL).select("model", pl.col(_SUMMARISED).name.prefix("total_"))
    both = farm.join(total, on="model", maintain_order="left")
    return both.sort("farm_rmse", maintain_order=True, nulls_last=True)
