"""What it takes to rerun a paper."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from windahead.evaluation.backtest import Backtest
from windahead.evaluation.papers.claims import Reproduction
from windahead.evaluation.timetable import DEFAULT_EVERY
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike

SIMULATED_UNTIL = "2026-01-01"  # a fixed end, so that a seed always gives the same simulated fleet


@dataclass(frozen=True)
class Experiment:
    """The arguments of the backtest that makes a paper's comparisons. `models` maps labels to models."""

    horizon: str
    models: Mapping[str, str]
    settings: Mapping[str, object]
    start: str | None = None
    every: str = DEFAULT_EVERY
    refit: str | None = None


@dataclass(frozen=True)
class Paper:
    """The three steps of a reproduction."""

    simulated_fleet: Callable[[int], FleetLike]  # from a seed, for users who give no fleet
    experiment: Callable[[Fleet, bool], Experiment]  # for a fleet, and whether to train only briefly
    judge: Callable[[Backtest], Reproduction]
