"""Scores by model, unit and lead, as shares of capacity. An error is the actual less the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import arrays, parallel
from windahead.errors import InputError
from windahead.products.table import Forecasts
from windahead.products.units import Units

ALL_FARMS = "all farms"
MEAN_OF_FARMS = "farm-mean"
Sums = dict[str, Float[np.ndarray, "lead unit"]]


@dataclass(frozen=True)
class Thresholds:
    """Errors, as shares of capacity, up to which a forecast qualifies, and beyond which it is extreme or charged."""

    qualified: float = 0.25
    extreme: float = 0.40
    band: float = 0.15

    def __post_init__(self) -> None:
        for name, share in vars(self).items():
            if not 0 < share <= 1:
                raise InputError(f"--{name}: {share:g} is not a share of capacity. Give a number above 0 and up to 1.")


def _sums(
    forecast: Float[np.ndarray, "output origin lead unit"],
    actual: np.ndarray,
    reference: np.ndarray,
    estimated: np.ndarray,
    levels: list[float],
    thresholds: Thresholds,
) -> Sums:
    """Sums over origins, from which every score follows."""
    there = ~np.isnan(actual)
    actual, mean = arrays.fill(actual, 0).astype(np.float64), forecast[0].astype(np.float64)
    error, pinball = actual - mean, np.zeros(actual.shape, np.float32)
    for level, quantile in zip(levels, forecast[1:], strict=True):
        miss = actual.astype(np.float32) - quantile
        pinball += miss * (np.float32(level / 100) - (miss < 0))
    covered = np.full(actual.shape, np.nan)
    if 10 in levels and 90 in levels and not np.isnan(forecast[1].flat[0]):
        covered = (forecast[1 + levels.index(10)] <= actual) & (actual <= forecast[1 + levels.index(90)])
    terms = {
        "n": there,
        "squared": error**2,
        "absolute": np.abs(error),
        "error": error,
        "actual": actual,
        "actual2": actual**2,
        "mean": mean,
        "mean2": mean**2,
        "product": actual * mean,
        "qualified": np.abs(error) <= thresholds.qualified + 1e-7,
        "extreme": np.abs(error) > thresholds.extreme + 1e-7,
        "pinball": pinball / len(levels),
        "covered": covered,
        "reference": (actual - reference) ** 2,
        "estimated": estimated,
    }
    sums: dict[str, Any] = {name: np.sum(term, 0, np.float64, where=there) for name, term in terms.items()}
    return sums | {"max": error.max(0, where=there, initial=-np.inf), "min": error.min(0, where=there, initial=np.inf)}


def _scores(sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    per = {name: arrays.ratio(total, sums["n"]) for name, total in sums.items() if name not in ("max", "min")}
    spreads = [per[f"{name}2"] - per[name] ** 2 for name in ("actual", "mean")]
    actual_variance, mean_variance = (np.where(spread > 1e-12, spread, np.nan) for spread in spreads)
    return {
        "n": sums["n"],
        "rmse": np.sqrt(per["squared"]),
        "mae": per["absolute"],
        "bias": per["error"],
        "correlation": (per["product"] - per["actual"] * per["mean"]) / np.sqrt(actual_variance * mean_variance),
        "r2": 1 - per["squared"] / actual_variance,
        "qualified_rate": per["qualified"],
        "max_positive_error": np.where(sums["n"] > 0, sums["max"], np.nan),
        "max_negative_error": np.where(sums["n"] > 0, sums["min"], np.nan),
        "extreme_share": per["extreme"],
        "pinball": per["pinball"],
        "coverage80": per["covered"],
        "skill": np.sqrt(per["reference"]),  # persistence's RMSE, until farms have been averaged
        "estimated_share": per["estimated"],
    }


def score(
    forecasts: Forecasts, actual_mw: np.ndarray, reference_mw: np.ndarray, thresholds: Thresholds
) -> pl.DataFrame:
    """A row for each unit and for the mean over farms, at each lead and (where `lead_minutes` is null) over all."""
    sums = tally(forecasts, actual_mw, reference_mw, thresholds)
    return score_table(forecasts.model, forecasts.units, forecasts.offsets, [sums])


def tally(forecasts: Forecasts, actual_mw: np.ndarray, reference_mw: np.ndarray, thresholds: Thresholds) -> Sums:
    """`actual_mw` is (origin, lead, farm), and `reference_mw` holds the means of persistence by unit."""
    units = forecasts.units

    def over(leads: slice) -> Sums:
        actual, estimated = units.actuals(actual_mw[:, leads])
        shares = (values / units.capacity for values in (forecasts.values[:, :, leads], actual, reference_mw[:, leads]))
        forecast, actual, reference = shares
        return _sums(forecast, actual, reference, estimated, list(forecasts.percents), thresholds)

    at_once = 200_000 // (len(forecasts.origins) * len(units.names))
    parts = parallel.each(over, parallel.batches(len(forecasts.offsets), at_once))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def score_table(model: str, units: Units, offsets: np.ndarray, tallies: Sequence[Sums]) -> pl.DataFrame:
    """The scores of the origins of several tallies together."""
    whole = {"max": np.max, "min": np.min}
    sums = {name: whole.get(name, np.sum)([part[name] for part in tallies], 0) for name in tallies[0]}
    scores = _scores({name: np.vstack([whole.get(name, np.sum)(part, 0), part]) for name, part in sums.items()})
    farms = len(units.farm_capacity)
    for name, values in scores.items():
        combine = {"n": np.add, "max_positive_error": np.fmax, "max_negative_error": np.fmin}.get(name)
        scores[name] = np.c_[
            combine.reduce(values[:, :farms], 1) if combine else arrays.mean(values[:, :farms], 1), values
        ]
    scores["skill"] = 1 - arrays.ratio(scores["rmse"], scores["skill"])
    leads, names = [None, *(offsets // 60).tolist()], [ALL_FARMS, *units.names]
    return pl.DataFrame(
        {
            "model": model,
            "unit": pl.Series(names).gather(unit := np.arange(len(names)).repeat(len(leads))),
            "level": pl.Series([MEAN_OF_FARMS, *units.levels]).gather(unit),
            "lead_minutes": pl.Series(leads * len(names), dtype=pl.Int64),
            **{name: values.T.ravel() for name, values in scores.items()},
        },
        nan_to_null=True,
    ).with_columns(pl.col("n").cast(pl.Int64))


def summary(scores: pl.DataFrame) -> pl.DataFrame:
    """One row for each model, over all leads, with the lowest farm RMSE first."""
    overall, names = scores.filter(pl.col("lead_minutes").is_null()), ["rmse", "mae", "pinball", "coverage80", "skill"]
    farm, total = (
        overall.filter(level=level).select("model", pl.col(names).name.prefix(prefix))
        for level, prefix in ((MEAN_OF_FARMS, "farm_"), ("total", "total_"))
    )
    return farm.join(total, on="model", maintain_order="left").sort("farm_rmse", maintain_order=True, nulls_last=True)
