"""The comparisons of the multi-step Informer paper, on the farms' RMSE, overall and by season."""

from typing import Any

import numpy as np
import polars as pl

from windahead import clock
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.papers.claims import Errors, Reproduction, comparison, table
from windahead.fleet.fleet import Fleet

SIMULATED = {"farms": 1, "days": 365, "step": "10m"}
PAPER_RMSE = {"msin": 307.6, "informer": 436.6, "lstm": 727.8, "dnn": 870.6}
VARIANTS: dict[str, dict[str, Any]] = {"msin-joint": {"pretrain": False}}
PARTS: dict[str, dict[str, Any]] = {"msin-speed": {"pressure": False}, "msin-weather": {"weather_ahead": True}}
_SEASONS = ("Jan-Mar", "Apr-Jun", "Jul-Sep", "Oct-Dec")


def options(fleet: Fleet, quick: bool) -> dict[str, Any]:
    """Test every day after the first quarter of the history, four times a day, and refit each quarter."""
    variants = VARIANTS | {
        name: keys for name, keys in PARTS.items() if not quick and (fleet.weather or "weather" not in name)
    }
    models = {name: name for name in ("dnn", "lstm", "informer", "msin")} | dict.fromkeys(variants, "msin")
    settings = {f"{name}.{key}": value for name, keys in variants.items() for key, value in keys.items()}
    settings |= {"window": "24h"} | ({"steps": 60, "layers": 1} if quick else {})
    stamps = fleet.stamps()
    start = clock.show(stamps[len(stamps) // (2 if quick else 4)], fleet.timezone)[:10]
    return {"horizon": "24h", "model": models, "settings": settings, "start": start, "every": "6h", "refit": "3mo"}


def judge(result: Backtest) -> Reproduction:
    errors = Errors(result, "farm")
    quarter = clock.datetimes(errors.times[:, 0], result.fleet.timezone).dt.quarter().to_numpy() - 1
    seasons = {name: quarter == index for index, name in enumerate(_SEASONS) if (quarter == index).sum() >= 28}

    def against(model: str, rival: str, text: str = "", origins: Any = slice(None)) -> dict[str, Any]:
        paper = 1 - PAPER_RMSE[model] / PAPER_RMSE[rival] if {model, rival} <= set(PAPER_RMSE) else None
        return comparison(f"{text}{model} beats {rival} by", paper, errors.gain(model, rival, origins))

    claims = [
        against("msin", "informer"),
        *(against("msin", "informer", f"{name}: ", days) for name, days in seasons.items()),
    ]
    claims += [against("informer", "lstm"), against("lstm", "dnn"), against("msin", "msin-joint")]
    parts = (("msin-speed", "informer"), ("msin", "msin-speed"), ("msin-weather", "msin"), ("informer", "persistence"))
    claims += [against(model, rival, "(Ours) ") for model, rival in parts if {model, rival} <= set(errors.of)]
    spans = {"farms": np.ones(len(quarter), bool)} | seasons
    rmse = [
        {"model": model} | {name: errors.rmse(model, days).value for name, days in spans.items()} for model in errors.of
    ]
    return Reproduction(table(claims), pl.DataFrame(rmse), result)
