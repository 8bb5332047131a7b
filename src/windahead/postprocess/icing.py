"""Ice on the blades. Its risk comes from the weather, and is always recorded for warnings.

Whether it costs power depends on the site and on heated blades, so the forecast moves only if history shows losses.
"""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import arrays, parallel, physics
from windahead.clock import DAY, HOUR
from windahead.features.leads import lead_bands
from windahead.fleet.fleet import Known
from windahead.models.base import all_leads
from windahead.postprocess.batching import batches_of_origins
from windahead.postprocess.mixing import Held, State
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import ByFarm, Evidence, FarmForecast, Step

KIND = "icing"

_AIR = ("temperature_c", "humidity_pct")
_LOOKS_BACK = 3 * DAY  # older ice is forgotten
_FROST_SOUGHT_EVERY, _FROST_BELOW_C = 6 * HOUR, 4.0  # damp air does not cool to freezing and back between such looks
_TELLING_LOAD = 6.0  # hours of freezing cloud, after which the risk is 63% of its most
_MOST_LIKELY = 0.8  # temperature and humidity alone give many false alarms
_USUAL_LOSS = 0.5  # of an iced farm's power; real losses range from a tenth to all of it
_UNKNOWN_WIND = 7.0  # m/s, where the weather has no speed

_ICY_FROM = 0.05  # the probability from which a past forecast counts as evidence
_ERROR_OF_A_DAY = 0.2  # times the root of the forecast: the deviation of a day's mean error, 0.1 at a load of 0.25
_SURE_FROM = 2.5  # standard errors; a smaller loss is taken for none, which chance passes in under 1% of fleets


class Icing(Step):
    """Records the risk of iced blades, and lowers the forecast by the losses that such weather has brought."""

    name: ClassVar = "icing"

    reads_weather: bool = Field(default=True, description="False if training was told to leave the weather unread.")
    loss: Float[np.ndarray, " band"] | None = Field(
        default=None,
        description="The share of the model's forecast that an iced farm lost, by band of leads. Null if none showed.",
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        history = evidence.task.history
        loss = _learn_loss(evidence) if _sources(history) else None
        return cls(reads_weather=not history.fleet.weather_is_unread, loss=loss)

    def lookback(self, step: int) -> int:
        return _LOOKS_BACK

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        if not self.reads_weather or not _sources(forecast.known):
            return forecast
        probability = risk(forecast.known, forecast.horizon)
        if not probability.any():
            return forecast
        mixed, share_at_stake = forecast, np.float32(_USUAL_LOSS)
        if self.loss is not None:
            loss = self.loss[lead_bands(forecast.horizon), None, None]
            mixed = forecast.mixed_with(State(KIND, probability, scale=1 - loss))
            share_at_stake = np.maximum(loss, share_at_stake)  # the model may have learnt part of the loss itself
        held = Held(KIND, probability, share_at_stake * forecast.mean, since=None)
        return replace(mixed, states=(*forecast.states, held))


def risk(known: Known, horizon: int) -> ByFarm:
    """The probability that each farm is iced at each lead. The ice is followed hour by hour, from days before."""
    probability = np.zeros((horizon, len(known.origins), len(known.farms)), np.float32)
    last_offset = arrays.ceil_div(horizon * known.step, HOUR) * HOUR
    now_and_then = np.append(np.arange(-_LOOKS_BACK, last_offset, _FROST_SOUGHT_EVERY), last_offset)
    (temperature,) = _air(known, ["temperature_c"], now_and_then)
    is_cold = (temperature < _FROST_BELOW_C).any(0)
    cold_origins = is_cold.any(1)
    if not cold_origins.any():
        return probability

    cold = known.at(cold_origins)
    hourly = np.arange(-_LOOKS_BACK, last_offset + 1, HOUR)
    temperature, humidity = _air(cold, list(_AIR), hourly)
    wind = arrays.fill(cold.hub_wind(hourly[:, None]), _UNKNOWN_WIND)
    dry_if_unknown = arrays.fill(humidity, 0)  # so that a thaw still counts
    load = physics.ice_load(physics.icing_rate(temperature, dry_if_unknown, wind), hours=1)
    hour_of_lead = np.searchsorted(hourly, np.arange(1, horizon + 1) * known.step)
    probability[:, cold_origins] = _MOST_LIKELY * (1 - np.exp(-load[hour_of_lead] / _TELLING_LOAD))
    return probability * is_cold


def _sources(known: Known) -> list[str]:
    return [source for source, variables in known.weather_variables.items() if set(_AIR) <= set(variables)]


def _air(
    known: Known, variables: list[str], offsets: Int[np.ndarray, " time"]
) -> Float[np.ndarray, "variable time origin farm"]:
    return arrays.mean(np.stack([known.weather(source, variables, offsets[:, None]) for source in _sources(known)]), 0)


def _learn_loss(evidence: Evidence) -> Float[np.ndarray, " band"] | None:
    """The slope of the out-of-fold shortfalls against the power at risk, shrunk by Breiman's garrote.

    The farms and hours of one day err together, so a day is one sample. An error's variance is taken to grow with
    the forecast, which weights the least squares.
    """
    task, errors = evidence.task, evidence.errors
    paths = replace(task.history, origins=errors.origins)
    batches = batches_of_origins(len(errors.origins), task.horizon, len(paths.farms))
    probability = np.concatenate(parallel.each(lambda batch: risk(paths.at(batch), task.horizon), batches), 1)
    outcome = errors.outcome
    if task.spells is not None:  # a stop for ice looks like an outage, and so is no target
        in_spells = replace(task, targets=task.spells).outcomes(paths, all_leads(task.horizon)).power
        outcome = arrays.fill(outcome, in_spells)
    is_icy = (probability > _ICY_FROM) & ~np.isnan(outcome)
    lead, path, _ = np.nonzero(is_icy)
    days = (errors.origins[path] + (lead + 1) * task.step) // DAY
    _, day = np.unique(days, return_inverse=True)

    chance, mean = probability[is_icy], errors.mean[is_icy]
    share_of_day = chance / np.bincount(day, chance)[day]
    bands = lead_bands(task.horizon)
    lost = np.bincount(bands[lead], share_of_day * chance * (mean - outcome[is_icy]), bands.max() + 1)
    exposure = np.bincount(bands[lead], share_of_day * chance**2 * mean, bands.max() + 1)
    if not exposure.any():
        return None

    loss = lost.sum() / exposure.sum()
    least_credible = _SURE_FROM * _ERROR_OF_A_DAY / np.sqrt(exposure.sum())
    if loss <= least_credible:
        return None
    kept = 1 - (least_credible / loss) ** 2
    by_band = arrays.fill(arrays.ratio(lost, exposure), loss)
    # At short leads a model may already read the loss from the meter, so no band gets more than a later one.
    rising = np.minimum.accumulate(by_band[::-1])[::-1]
    return (kept * rising).clip(0, 1).astype(np.float32)
