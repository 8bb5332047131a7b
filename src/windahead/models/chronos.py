"""Amazon's Chronos-2 (Ansari and others, 2025), written just as a model of your own would be."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from windahead.errors import InputError, NetworkError
from windahead.models.protocol import History, Snapshot

_PERCENTS = [1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99]


@cache  # the weights stay out of the model, which is copied and saved
def _pipeline(weights: str) -> Any:
    try:
        from chronos import Chronos2Pipeline
    except ImportError:
        raise InputError("chronos-2 needs its extra. Install it with: pip install '.[chronos]'.") from None
    try:
        return Chronos2Pipeline.from_pretrained(weights, device_map="cpu")
    except OSError as error:
        raise NetworkError(f"The weights '{weights}' could not be fetched. Try again, or give a folder.") from error


@dataclass
class Chronos2:
    """Amazon's pretrained Chronos-2, on each farm's past power and forecast wind. It needs the chronos extra."""

    lookback: str = "7d"
    weights: str = "amazon/chronos-2"  # a name on Hugging Face, or a folder

    def fit(self, history: History) -> None:
        """It learns nothing here but the fleet's mean, for a farm that has no readings."""
        self.usual = history.examples["power"].to_numpy().mean().item()

    def predict(self, snapshot: Snapshot) -> pl.DataFrame:
        pasts = snapshot.past.partition_by("farm", maintain_order=True)
        futures = snapshot.future.partition_by("farm", maintain_order=True)
        by_farm, _ = _pipeline(self.weights).predict_quantiles(
            [self._series(past, future) for past, future in zip(pasts, futures, strict=True)],
            prediction_length=futures[0].height,
            quantile_levels=[percent / 100 for percent in _PERCENTS],
        )
        rows = np.concatenate([quantiles[0].numpy() for quantiles in by_farm])
        return pl.DataFrame(rows, [f"q{percent}" for percent in _PERCENTS], orient="row")

    def _series(self, past: pl.DataFrame, future: pl.DataFrame) -> dict[str, Any]:
        """One farm, as Chronos takes it. A gap is NaN."""
        power = past["power"] if past["power"].count() else past["power"].fill_null(self.usual)
        series: dict[str, Any] = {"target": power.to_numpy(writable=True)}
        if "wind_speed" in future.columns:
            wind_ahead = future.select(pl.when(no_weather=0).then("wind_speed")).to_series()
            series["past_covariates"] = {"wind_speed": past["wind_speed"].to_numpy(writable=True)}
            series["future_covariates"] = {"wind_speed": wind_ahead.to_numpy(writable=True)}
        return series
