"""Probabilistic wind power forecasts, from one farm to a region's fleet.

Names are imported on first use, so that the command line starts quickly.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windahead.api.backtests import backtest
    from windahead.api.checking import check
    from windahead.api.decisions import ramps, schedule, warnings
    from windahead.api.fetching import weather
    from windahead.api.forecasts import explain, forecast, scenarios
    from windahead.api.importing import import_files, imports, rename
    from windahead.api.papers import reproduce
    from windahead.api.serving import serve
    from windahead.api.training import clusters, features, models, train
    from windahead.api.tuning import tune
    from windahead.contract import check_model
    from windahead.demonstration import demo
    from windahead.errors import InputError, ModelError, NetworkError, TrainingError, WindaheadError
    from windahead.evaluation.backtest import Backtest
    from windahead.evaluation.health import Health
    from windahead.evaluation.papers.claims import Reproduction
    from windahead.evaluation.tuning import Tuning
    from windahead.features.own import feature
    from windahead.fleet.fleet import Fleet
    from windahead.fleet.load import load_fleet
    from windahead.forecasting.forecaster import Forecaster
    from windahead.forecasting.model_file import load_model, save_model
    from windahead.frames import (
        ClusterTable,
        FeatureTable,
        ForecastTable,
        RampTable,
        ScenarioTable,
        ScheduleTable,
        WarningTable,
    )
    from windahead.io.ledger.result import Imported
    from windahead.models.protocol import History, Model, Snapshot
    from windahead.simulation.fleet import simulate
    from windahead.weather.weather_runs import Fetched

_HOMES = {
    "api.backtests": ["backtest"],
    "demonstration": ["demo"],
    "api.checking": ["check"],
    "api.fetching": ["weather"],
    "api.importing": ["import_files", "imports", "rename"],
    "api.decisions": ["ramps", "schedule", "warnings"],
    "api.forecasts": ["explain", "forecast", "scenarios"],
    "api.papers": ["reproduce"],
    "api.serving": ["serve"],
    "api.training": ["clusters", "features", "models", "train"],
    "contract": ["check_model"],
    "features.own": ["feature"],
    "frames": [
        "ClusterTable",
        "FeatureTable",
        "ForecastTable",
        "RampTable",
        "ScenarioTable",
        "ScheduleTable",
        "WarningTable",
    ],
    "models.protocol": ["History", "Model", "Snapshot"],
    "api.tuning": ["tune"],
    "errors": ["InputError", "ModelError", "NetworkError", "TrainingError", "WindaheadError"],
    "evaluation.backtest": ["Backtest"],
    "evaluation.health": ["Health"],
    "evaluation.papers.claims": ["Reproduction"],
    "evaluation.tuning": ["Tuning"],
    "fleet.fleet": ["Fleet"],
    "io.ledger.result": ["Imported"],
    "weather.weather_runs": ["Fetched"],
    "fleet.load": ["load_fleet"],
    "forecasting.forecaster": ["Forecaster"],
    "forecasting.model_file": ["load_model", "save_model"],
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


class _Package(ModuleType):
    """`weather`, `features` and `models` are both public functions and subpackages, and the functions get the names.

    Python binds a subpackage to its name here when it is first imported, which would hide the function. Inside the
    project, `from windahead.models import registry` reaches the subpackage all the same.
    """

    def __setattr__(self, name: str, value: object) -> None:
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
