"""The adapter that runs a user's class, which follows `protocol.Model`, as one of windahead's models.

The user's code is shown copies, one origin at a time, so it cannot reach anything that came later.
"""

import copy
import inspect
import threading
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from pydantic import Field

from windahead import clock
from windahead.arrays import ceil_div
from windahead.errors import InputError, ModelError
from windahead.features.feature_set import KEYS, FeatureSet
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.answers import prediction_of
from windahead.models.base import USUAL_LOOKBACK, FeatureModel, Fit, Leads, Prediction, all_leads
from windahead.models.objects import Packed, foreign_types
from windahead.models.own_settings import OwnSettings
from windahead.models.protocol import History, Model, Snapshot
from windahead.own_code import Code, blamed

_DEFAULT_LOOKBACK = "7d"
_LONGEST_LOOKBACK = 366 * clock.DAY
_STAND_IN_SHARE = 0.8  # of the history, that the stand-in trains on
_MOST_PATHS = 360  # out-of-fold forecasts: enough for three regimes of wind, and each is a call of the user's code
_READ_BY_WINDAHEAD = ("search", "holds")
_EXAMPLES = 100_000  # rows at most, as a regressor gets by default
_LEADS_IN_EXAMPLES = 4  # for each origin; more would repeat the same past

_one_at_a_time = threading.RLock()  # users' code need not be safe in threads


class OwnModel(FeatureModel):
    """A class of your own."""

    blank: Packed = Field(description="A skops file of the user's object before training, for training it again.")
    fitted: Packed = Field(description="A skops file of the user's object after training.")
    past_steps: int = Field(description="How many steps of the past it is shown.")

    @classmethod
    def fit(cls, task: Task, settings: OwnSettings) -> Fit:
        """The stand-in trains on the start of the history, and is tried only from origins after that."""
        built = settings.build()
        with blamed(f"Copying {type(built).__name__}"):
            blank = copy.deepcopy(built)  # the user may go on changing their own
            _take_over_shared_state(blank)
        stamps = min(int(len(task.times) * _STAND_IN_SHARE), len(task.times) - task.horizon - 1)
        stand_in = cls._trained(blank, task.first(stamps))
        first_unseen = task.times[stamps - 1 + task.horizon] + task.delay
        held_out_from = int(min(first_unseen, task.times[-1]))
        return Fit(cls._trained(blank, task), [stand_in], held_out_from, _MOST_PATHS)

    @classmethod
    def _trained(cls, blank: Model, task: Task) -> "OwnModel":
        name = type(blank).__name__
        features = FeatureSet.fit(task, task.own_features)
        past_steps = max(ceil_div(_lookback_of(blank), task.step), 1)
        history = _history(task, features)
        with _one_at_a_time, blamed(f"{name}.fit"):
            fitted = copy.deepcopy(blank)
            fitted.fit(history)
        return cls(features=features, blank=blank, fitted=fitted, past_steps=past_steps)

    def predict(self, known: Known, leads: Leads) -> Prediction:
        """Origins go in order of time to a fresh copy, so nothing that it keeps in `self` is from a later one."""
        futures = self.features.frame(known, all_leads(self.features.horizon))
        rows = len(known.farms) * self.features.horizon
        who = f"{type(self.fitted).__name__}.predict"
        by_origin = {}
        with _one_at_a_time, blamed(who):
            model = copy.deepcopy(self.fitted)
            for index in np.argsort(known.origins, kind="stable").tolist():
                snapshot = self._snapshot(known.at(slice(index, index + 1)), futures.slice(index * rows, rows))
                answer = model.predict(copy.deepcopy(snapshot))
                by_origin[index] = prediction_of(answer, snapshot, who)
        return _joined([by_origin[index] for index in sorted(by_origin)], leads, who)

    def _snapshot(self, known: Known, future: pl.DataFrame) -> Snapshot:
        offsets = np.arange(1 - self.past_steps, 1)[:, None] * known.step
        power = known.measured(["power"], offsets)[0, :, 0]
        columns = _wind_and_air(known, offsets, self.features)
        (origin,) = known.origins
        past = _long(known, origin + offsets.ravel(), {"power": power, **columns})
        return Snapshot(_moment(origin, known), past, future, _farms(known))

    @property
    def lookback(self) -> int:
        return max(USUAL_LOOKBACK, _lookback_of(self.blank))

    @property
    def untrained(self) -> object:
        return self.blank

    @property
    def own_code(self) -> list[str | Code]:
        return [*super().own_code, *foreign_types([self.blank, self.fitted])]


def _take_over_shared_state(model: Model) -> None:
    """Give a model its own copy of each container or estimator that its class holds.

    Else the stand-in and all refits would fill the same one, and forecast from what a later cut-off had taught it.
    """
    for name, value in inspect.getmembers_static(type(model)):
        is_state = isinstance(value, list | dict | set | np.ndarray) or hasattr(value, "fit")
        is_users = not name.startswith("__") and name not in _READ_BY_WINDAHEAD
        if is_state and is_users and not isinstance(value, type) and hasattr(model, "__dict__"):
            vars(model).setdefault(name, copy.deepcopy(value))


def _lookback_of(model: Model) -> int:
    """The seconds of the past that the user's model asks to be shown."""
    name = f"{type(model).__name__}.lookback"
    lookback = getattr(model, "lookback", _DEFAULT_LOOKBACK)
    seconds = clock.seconds(lookback, name)
    if seconds > _LONGEST_LOOKBACK:
        raise InputError(f"{name}: '{lookback}' is too long. Give at most 366d.", argument=name, value=lookback)
    return seconds


def _history(task: Task, features: FeatureSet) -> History:
    known = task.history
    times = np.arange(task.times[0], task.times[-1] + 1, task.step)
    power = np.full((len(times), len(known.farms)), np.nan, np.float32)
    power[np.searchsorted(times, task.times)] = task.targets

    at_the_end = known.at(slice(-1, None))
    offsets = (times - task.times[-1])[:, None]
    columns = _wind_and_air(at_the_end, offsets, features)
    return History(
        past=_long(known, times, {"power": power, **columns}),
        examples=_examples(task, features),
        farms=_farms(known),
        until=_moment(task.until, known),
        step=timedelta(seconds=task.step),
        horizon=timedelta(seconds=task.horizon * task.step),
        seed=task.seed,
    )


def _examples(task: Task, features: FeatureSet) -> pl.DataFrame:
    rng = task.rng("examples")
    leads = min(_LEADS_IN_EXAMPLES, task.horizon)
    origins = int(np.clip(_EXAMPLES // (leads * len(task.history.farms)), 1, len(task.times)))
    known = task.draw_origins(origins, rng)
    drawn_leads = task.draw_leads(leads, origins, rng)
    power = task.outcomes_with_spells(known, drawn_leads).power.transpose(1, 2, 0)
    rows = features.frame(known, drawn_leads, is_training=True)
    rows = rows.with_columns(power=pl.Series(power.ravel(), nan_to_null=True))
    return rows.drop_nulls("power").unique(KEYS, maintain_order=True)


def _wind_and_air(known: Known, offsets: np.ndarray, features: FeatureSet) -> dict[str, np.ndarray]:
    """The columns of the past beside power, each as (offset, farm). `known` has a single origin."""
    columns = {"measured_wind": known.measured(["wind_speed"], offsets)[0]}
    if features.curves:
        weather = features.curves.weather
        columns |= dict(zip(weather.quantities, weather.physical(known, weather.quantities, offsets), strict=True))
    return {name: values.squeeze(1) for name, values in columns.items()}


def _long(
    known: Known, times: Int[np.ndarray, " time"], columns: dict[str, Float[np.ndarray, "time farm"]]
) -> pl.DataFrame:
    farms = np.arange(len(known.farms)).repeat(len(times))
    keys = {
        "farm": pl.Series(known.names).gather(farms),
        "time": clock.datetimes(np.tile(times, len(known.farms)), known.fleet.timezone),
    }
    values = {name: by_time.T.astype(np.float32).ravel() for name, by_time in columns.items()}
    return pl.DataFrame(keys | values, nan_to_null=True)


def _farms(known: Known) -> pl.DataFrame:
    return pl.DataFrame({"farm": known.names, "capacity_mw": known.capacity.copy()})


def _moment(instant: int, known: Known) -> datetime:
    return datetime.fromtimestamp(int(instant), ZoneInfo(known.fleet.timezone))


def _joined(by_origin: list[Prediction], leads: Leads, who: str) -> Prediction:
    wanted = leads[:, 0] - 1
    mean = np.concatenate([prediction.mean[wanted] for prediction in by_origin], 1)
    knots = [prediction.quantiles[wanted] for prediction in by_origin if prediction.quantiles is not None]
    if 0 < len(knots) < len(by_origin):
        raise ModelError(f"{who} returned quantiles for some origins only. Return the same columns each time.")
    return Prediction(mean, np.concatenate(knots, 1) if knots else None)
