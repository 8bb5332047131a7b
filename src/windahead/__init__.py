"""Probabilistic wind power forecasts, from one farm to a region's fleet.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windahead.api import backtest, demo, forecast, models, train
    from windahead.errors import InputError
    from windahead.evaluation.backtest import Backtest
    from windahead.fleet.fleet import Fleet
    from windahead.fleet.load import load_fleet
    from windahead.forecasting.forecaster import Forecaster
    from windahead.forecasting.saving import load_model, save_model
    from windahead.simulation.fleet import simulate

__all__ = [
    "Backtest",
    "Fleet",
    "Forecaster",
    "InputError",
    "backtest",
    "demo",
    "forecast",
    "load_fleet",
    "load_model",
    "models",
    "save_model",
    "simulate",
    "train",
]
_HOMES = {
    "Backtest": "evaluation.backtest",
    "Fleet": "fleet.fleet",
    "Forecaster": "forecasting.forecaster",
    "InputError": "errors",
    "load_fleet": "fleet.load",
    "load_model": "forecasting.saving",
    "save_model": "forecasting.saving",
    "simulate": "simulation.fleet",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'windahead' has no attribute '{name}'")
    return getattr(import_module(f"windahead.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
