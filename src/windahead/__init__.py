"""Probabilistic wind power forecasts, from one farm to a region's fleet.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windahead.api.backtests import backtest, demo
    from windahead.api.checking import check
    from windahead.api.decisions import ramps, schedule
    from windahead.api.fetching import weather
    from windahead.api.forecasts import explain, forecast, scenarios
    from windahead.api.importing import import_files, imports, rename
    from windahead.api.papers import reproduce
    from windahead.api.serving import serve
    from windahead.api.training import clusters, models, train
    from windahead.api.tuning import tune
    from windahead.errors import InputError
    from windahead.evaluation.backtest import Backtest
    from windahead.fleet.fleet import Fleet
    from windahead.fleet.load import load_fleet
    from windahead.forecasting.forecaster import Forecaster
    from windahead.forecasting.saving import load_model, save_model
    from windahead.simulation.fleet import simulate

_HOMES = {
    "api.backtests": ["backtest", "demo"],
    "api.checking": ["check"],
    "api.fetching": ["weather"],
    "api.importing": ["import_files", "imports", "rename"],
    "api.decisions": ["ramps", "schedule"],
    "api.forecasts": ["explain", "forecast", "scenarios"],
    "api.papers": ["reproduce"],
    "api.serving": ["serve"],
    "api.training": ["clusters", "models", "train"],
    "api.tuning": ["tune"],
    "errors": ["InputError"],
    "evaluation.backtest": ["Backtest"],
    "fleet.fleet": ["Fleet"],
    "fleet.load": ["load_fleet"],
    "forecasting.forecaster": ["Forecaster"],
    "forecasting.saving": ["load_model", "save_model"],
    "simulation.fleet": ["simulate"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"windahead.{home}"), name)
    if name == "physics":
        return import_module("windahead.physics")
    raise AttributeError(f"module 'windahead' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
