"""What a user's model returns, checked and turned into arrays."""

import re
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead.errors import ModelError
from windahead.models import quantiles
from windahead.models.base import Prediction
from windahead.models.protocol import Snapshot
from windahead.models.quantiles import KNOTS

_KEYS = ["farm", "time"]
_QUANTILE = re.compile(r"q(\d+(?:\.\d+)?)")
_ROUNDING = 1e-6
_MOST_TYPICAL_SHARE = 2.0  # a model may overshoot capacity, but if most of its numbers are beyond this they are MW


def prediction_of(answer: object, snapshot: Snapshot, who: str) -> Prediction:
    """The answer for one origin. `who` names the method in messages."""
    table = _in_order(_as_frame(answer, who), snapshot, who)
    probabilities = _quantile_columns(table, who)
    if len(probabilities) == 1 or not (probabilities or "mean" in table.columns):
        raise ModelError(
            f"{who} returned the columns {', '.join(table.columns)}. Return a column `mean`, or two or more "
            "quantiles such as `q10` and `q90`."
        )

    def by_lead(names: list[str]) -> Float[np.ndarray, "lead 1 farm column"]:
        values = np.stack([_shares(table[name], snapshot, who) for name in names], -1)
        return values.reshape(1, snapshot.farms.height, -1, len(names)).transpose(2, 0, 1, 3)

    if not probabilities:
        return Prediction(by_lead(["mean"]).squeeze(-1))
    knots = quantiles.from_other_quantiles(by_lead(list(probabilities)), list(probabilities.values())).clip(0, 1)
    mean = by_lead(["mean"]).squeeze(-1) if "mean" in table.columns else quantiles.mean_of(knots)
    return Prediction(mean, knots)


def _as_frame(answer: Any, who: str) -> pl.DataFrame:
    if isinstance(answer, pl.DataFrame):
        return answer
    if hasattr(answer, "columns"):  # a frame of pandas
        return pl.DataFrame(answer)
    values = np.asarray(answer)
    if values.ndim != 1:
        shown = f"an array of shape {values.shape}" if values.ndim else type(answer).__name__
        raise ModelError(f"{who} returned {shown}. Return one number for each row of snapshot.future, or a frame.")
    return pl.DataFrame({"mean": values})


def _in_order(table: pl.DataFrame, snapshot: Snapshot, who: str) -> pl.DataFrame:
    wanted = snapshot.future.select(_KEYS)
    if table.height != wanted.height:
        raise ModelError(f"{who} returned {table.height:,} rows for the {wanted.height:,} of snapshot.future.")
    if not set(_KEYS) <= set(table.columns):
        return table
    return wanted.join(table.cast(wanted.schema).unique(_KEYS), on=_KEYS, how="left", maintain_order="left")


def _quantile_columns(table: pl.DataFrame, who: str) -> dict[str, float]:
    """The probability of each, in rising order."""
    matches = filter(None, map(_QUANTILE.fullmatch, table.columns))
    found = {match[0]: float(match[1]) / 100 for match in matches}
    for name, probability in found.items():
        if not KNOTS[0] - _ROUNDING <= probability <= KNOTS[-1] + _ROUNDING:
            raise ModelError(f"{who} returned a column {name}. Name quantiles by their percent, from q1 to q99.")
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _shares(column: pl.Series, snapshot: Snapshot, who: str) -> Float[np.ndarray, " row"]:
    values = column.cast(pl.Float32).to_numpy()
    is_number = np.isfinite(values)
    if not is_number.all():
        farm, time = snapshot.future.select(_KEYS).row(int(is_number.argmin()))
        raise ModelError(
            f"{who} returned no {column.name} for {farm} at {time:%Y-%m-%d %H:%M %Z}. Give a number for every row, "
            "also for a farm that is new or has no readings."
        )
    typical = np.median(values)
    if typical > _MOST_TYPICAL_SHARE:
        raise ModelError(f"{who} returned a {column.name} of about {typical:.3g}. Give shares of capacity, 0 to 1.")
    return values
