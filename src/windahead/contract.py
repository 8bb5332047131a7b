"""What every model must do. windahead's tests put its own models through these checks, and `check_model` a user's."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from windahead.api.backtests import backtest
from windahead.api.forecasts import forecast, scenarios
from windahead.api.training import train
from windahead.errors import InputError, ModelError
from windahead.features.cohorts import WHOLE_FLEET_UP_TO
from windahead.features.own import FeaturesLike
from windahead.fleet.load import load_fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model, save_model
from windahead.models.recipes import OneModel, Values
from windahead.models.registry import OWN
from windahead.progress import log
from windahead.simulation.fleet import simulate
from windahead.simulation.trials import Tables, spoiled_after, with_farm_renamed, with_late_readings

FLEET_SIZES = (3, WHOLE_FLEET_UP_TO + 8)  # farms; the larger is split into cohorts

_HORIZON, _LEADS = "6h", 6
_DAYS, _END = 40, datetime(2026, 3, 1, tzinfo=UTC)
_CUTOFF = _END - timedelta(days=9)
_ORIGIN = _CUTOFF + timedelta(hours=49)  # by when calibration has recent errors; a backtest's seventh step of 7 hours
_NUMBERS = cs.matches(r"^(mean_mw|q\d+)$")

# As shares of capacity:
_ROUNDING = 1e-5
_SAMPLING_ERROR = 0.01  # of a quantile of 400 scenarios, which are drawn evenly
_LEAST_WIDTH = 0.01  # of the mean interval from q10 to q90


def check_model(
    model: OneModel, *, settings: Values = None, features: FeaturesLike = None, farms: int | Sequence[int] = FLEET_SIZES
) -> pl.DataFrame:
    """Put a model through the checks that the built-in models pass, on simulated fleets. Call it from a test.

    They say nothing of accuracy.

    Args:
        model: A class or instance that follows `Model`, a scikit-learn regressor, or a name.
        settings: Values for its settings, such as ones that make training quick.
        features: Features of your own that it needs.
        farms: The number of farms in each fleet to try, each at least 2.

    Returns:
        A row for each `check` that passed, with the number of `farms` in the simulated fleet.

    Raises:
        ModelError: At the first check that fails, with what it asks for and what happened.
    """
    rows = []
    for count in [farms] if isinstance(farms, int) else farms:
        trial = Trial(model, count, settings, features)
        for check in CHECKS:
            trial.run(check)
            rows.append({"check": _asks_for(check), "farms": count, "simulated": True})
    return pl.DataFrame(rows)


Check = Callable[["Trial"], None]


@dataclass
class Trial:
    """One model on one simulated fleet. What several checks need is worked out once."""

    model: OneModel
    farms: int
    settings: Values = None
    features: FeaturesLike = None

    def run(self, check: Check) -> None:
        try:
            with _without_notices():
                check(self)
        except ModelError as error:
            message = f"On {self.farms} simulated farms, this check failed: {_asks_for(check)} {error}"
            raise ModelError(message) from error

    @cached_property
    def tables(self) -> Tables:
        tables = simulate(self.farms, _DAYS, step="1h", end=_END, seed=1)
        return with_late_readings(dict(tables), corrected_after=[_CUTOFF, _ORIGIN])

    def train(self, tables: Tables) -> Forecaster:
        return train(tables, _HORIZON, model=self.model, until=_CUTOFF, features=self.features, settings=self.settings)

    @cached_property
    def trained(self) -> Forecaster:
        return self.train(self.tables)

    @cached_property
    def live(self) -> pl.DataFrame:
        return forecast(self.trained, self.tables, at=_ORIGIN)

    @cached_property
    def _capacity_mw(self) -> dict[str, float]:
        units = self.trained.units(load_fleet(self.tables))
        return dict(zip(units.names, units.capacity.tolist(), strict=True))

    def shares(self, table: pl.DataFrame) -> np.ndarray:
        """A table's means and quantiles over capacity, in a fixed order of rows."""
        capacity = pl.col("unit").replace_strict(self._capacity_mw)
        return table.sort("time", "unit").select(_NUMBERS / capacity).to_numpy()

    def require_same(self, table: pl.DataFrame, other: pl.DataFrame, within: float = 0) -> None:
        difference = np.abs(self.shares(table) - self.shares(other)).max()
        _require(difference <= within, f"They differ by up to {difference:.2g} of capacity.")


def _in_range(trial: Trial) -> None:
    """Forecasts lie from zero to capacity, with their quantiles in order and apart."""
    shares = trial.shares(trial.live)
    quantiles = shares[:, 1:]
    _require(trial.live.filter(level="farm").height == _LEADS * trial.farms, "Some rows are missing.")
    _require(shares.min() >= 0 and shares.max() <= 1 + _ROUNDING, "Some are out of range, or are not numbers.")
    _require((np.diff(quantiles) >= 0).all(), "Some quantiles cross.")
    _require((quantiles[:, -1] - quantiles[:, 0]).mean() > _LEAST_WIDTH, "q10 and q90 are all but equal.")


def _means_add_up(trial: Trial) -> None:
    """The means of the farms, of the regions and of the clusters each add up to the total's."""
    _require_sums(trial.live, "mean_mw", by=["time"])


def _survives_saving(trial: Trial) -> None:
    """A model that is saved and loaded gives the same forecast."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.windahead")
        save_model(trial.trained, path)
        loaded = _loaded_as_a_user_would(path, trial)
    trial.require_same(forecast(loaded, trial.tables, at=_ORIGIN), trial.live)


def _loaded_as_a_user_would(path: Path, trial: Trial) -> Forecaster:
    """A class of one's own must load when only it and its features are trusted, as they are by an entry point."""
    recipe = trial.trained.recipe
    trusted = recipe.own_code if recipe.kind == OWN else trial.trained.own_code
    try:
        return load_model(path, trusted=trusted)
    except InputError as error:
        raise ModelError(str(error)) from error


def _training_repeats(trial: Trial) -> None:
    """The same seed and the same past give the same model, whatever came after the cut-off."""
    again = trial.train(spoiled_after(trial.tables, _CUTOFF))
    trial.require_same(forecast(again, trial.tables, at=_ORIGIN), trial.live)


def _ignores_the_future(trial: Trial) -> None:
    """What arrives after the origin does not change the forecast."""
    trial.require_same(forecast(trial.trained, spoiled_after(trial.tables, _ORIGIN), at=_ORIGIN), trial.live)


def _backtest_is_live(trial: Trial) -> None:
    """A backtest gives the forecast that would have been made live, whichever others it makes."""
    result = backtest(
        trial.tables,
        _HORIZON,
        model={"tried": trial.model},
        start=_CUTOFF,
        end=_CUTOFF + timedelta(days=3),
        features=trial.features,
        settings=trial.settings,
    )
    trial.require_same(result.forecasts.filter(origin=_ORIGIN, model="tried"), trial.live, within=_ROUNDING)


def _scenarios_agree(trial: Trial) -> None:
    """Scenarios add up, and agree with the farms' quantiles."""
    paths = scenarios(trial.trained, trial.tables, 400, at=_ORIGIN)
    _require_sums(paths, "power_mw", by=["time", "scenario"])
    drawn = paths.filter(level="farm").group_by("time", "unit").agg(q30=pl.col("power_mw").quantile(0.3, "linear"))
    trial.require_same(drawn, trial.live.filter(level="farm").select(drawn.columns), within=_SAMPLING_ERROR)


def _matches_farms_by_name(trial: Trial) -> None:
    """Farms are matched by name, so the order of the table of farms does not change the forecast."""
    reordered = trial.tables | {"farms": trial.tables["farms"].reverse()}
    trial.require_same(forecast(trial.trained, reordered, at=_ORIGIN), trial.live, within=_ROUNDING)


def _forecasts_a_new_farm(trial: Trial) -> None:
    """A farm that has gone is not forecast, and one that training never saw is."""
    first, gone, *others = trial.tables["farms"]["farm"]
    table = forecast(trial.trained, with_farm_renamed(trial.tables, gone, "new"), at=_ORIGIN)
    _require(set(table.filter(level="farm")["unit"]) == {first, "new", *others}, "The table has other farms.")
    _require_numbers(table)


def _forecasts_without_feeds(trial: Trial) -> None:
    """It forecasts when no readings and no weather have come for months."""
    _require_numbers(forecast(trial.trained, trial.tables, at=_END + timedelta(days=90)))


CHECKS: list[Check] = [
    _in_range,
    _means_add_up,
    _survives_saving,
    _training_repeats,
    _ignores_the_future,
    _backtest_is_live,
    _scenarios_agree,
    _matches_farms_by_name,
    _forecasts_a_new_farm,
    _forecasts_without_feeds,
]


def _asks_for(check: Check) -> str:
    return str(check.__doc__)


def _require(holds: bool | np.bool_, otherwise: str) -> None:
    if not holds:
        raise ModelError(otherwise)


def _require_numbers(table: pl.DataFrame) -> None:
    _require(np.isfinite(table.select(_NUMBERS).to_numpy()).all(), "Some forecasts are not numbers.")


def _require_sums(table: pl.DataFrame, column: str, by: list[str]) -> None:
    sums = table.group_by("level", *by).agg(pl.col(column).sum()).pivot("level", index=by).drop(by)
    for level in sums.columns:
        _require(np.allclose(sums[level], sums["total"], rtol=_ROUNDING), f"Those of the level {level} do not.")


@contextmanager
def _without_notices() -> Iterator[None]:
    """The checks withhold data on purpose, so the notices of that would only mislead."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
