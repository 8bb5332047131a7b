"""The comparisons of the multi-step Informer paper, on the farms' RMSE, overall and by season."""

import numpy as np
import polars as pl
from jaxtyping import Bool

from windahead import clock
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.papers.claims import (
    ALL,
    ChosenOrigins,
    Claim,
    LevelErrors,
    Reproduction,
    claims_table,
    comparison,
)
from windahead.evaluation.papers.experiment import SIMULATED_UNTIL, Experiment
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike
from windahead.simulation.fleet import simulate

_PAPER_RMSE = {"dnn": 870.6, "lstm": 727.8, "informer": 436.6, "msin": 307.6}  # only their ratios are used
_QUICK_SETTINGS = {"steps": 60, "layers": 1}
_SEASONS = {1: "Jan-Mar", 2: "Apr-Jun", 3: "Jul-Sep", 4: "Oct-Dec"}  # by quarter
_FEWEST_ORIGINS = 28  # for a season to be judged: a week of them
# Comparisons that the paper does not make, as (model, rival). They show what each part of MSIN adds.
_OUR_COMPARISONS = (
    ("msin-speed", "informer"),
    ("msin", "msin-speed"),
    ("msin-weather", "msin"),
    ("informer", "persistence"),
)


def simulated_fleet(seed: int) -> FleetLike:
    return simulate(farms=1, days=365, step="10m", end=SIMULATED_UNTIL, seed=seed)


def experiment(fleet: Fleet, quick: bool) -> Experiment:
    """Test every day after the first quarter of the history, four times a day, and refit each quarter.

    A quick run tests only the second half, and leaves out the variants of MSIN that the paper does not have.
    """
    models = {name: name for name in _PAPER_RMSE} | {"msin-joint": "msin"}
    settings: dict[str, object] = {"msin-joint.pretrain": False, "window": "24h"}
    if quick:
        settings |= _QUICK_SETTINGS
    else:
        models["msin-speed"] = "msin"
        settings["msin-speed.pressure"] = False
        if fleet.weather:
            models["msin-weather"] = "msin"
            settings["msin-weather.weather_ahead"] = True

    stamps = fleet.stamps()
    untested = len(stamps) // 2 if quick else len(stamps) // 4
    first_day, _, _ = clock.show(stamps[untested], fleet.timezone).partition(" ")
    return Experiment(horizon="24h", models=models, settings=settings, start=first_day, every="6h", refit="3mo")


def judge(backtest: Backtest) -> Reproduction:
    """Set the paper's claims beside the backtest of `experiment`."""
    errors = LevelErrors(backtest, "farm")
    seasons = _seasons(backtest)

    claims = [_beats(errors, "msin", "informer")]
    for season, origins in seasons.items():
        claims.append(_beats(errors, "msin", "informer", f"{season}: ", origins))
    claims.append(_beats(errors, "informer", "lstm"))
    claims.append(_beats(errors, "lstm", "dnn"))
    claims.append(_beats(errors, "msin", "msin-joint"))
    for model, rival in _OUR_COMPARISONS:
        if model in errors.by_model and rival in errors.by_model:
            claims.append(_beats(errors, model, rival, "(Ours) "))

    spans = {"farms": np.ones(len(errors.origins), bool)} | seasons
    rows = []
    for model in errors.by_model:
        rmse = {name: errors.rmse(model, origins).value for name, origins in spans.items()}
        rows.append({"model": model, **rmse})
    return Reproduction(claims_table(claims), pl.DataFrame(rows), backtest)


def _seasons(backtest: Backtest) -> dict[str, Bool[np.ndarray, " origin"]]:
    """The origins of each season that has enough, by the local time of their first lead."""
    first_leads = backtest.runs[0].origins + backtest.fleet.step
    quarters = clock.datetimes(first_leads, backtest.fleet.timezone).dt.quarter().to_numpy()
    seasons = {name: quarters == quarter for quarter, name in _SEASONS.items()}
    return {name: origins for name, origins in seasons.items() if origins.sum() >= _FEWEST_ORIGINS}


def _beats(errors: LevelErrors, model: str, rival: str, prefix: str = "", origins: ChosenOrigins = ALL) -> Claim:
    papers_gain = None
    if model in _PAPER_RMSE and rival in _PAPER_RMSE:
        papers_gain = 1 - _PAPER_RMSE[model] / _PAPER_RMSE[rival]
    return comparison(f"{prefix}{model} beats {rival} by", papers_gain, errors.gain(model, rival, origins))
