"""Warnings: what needs attention within one forecast, each with its unit, its span, its chance and the MW at stake."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import arrays, clock
from windahead.notice import Notice
from windahead.postprocess.mixing import Held
from windahead.products.distributions import Distributions
from windahead.products.scenarios import Ramp, starts
from windahead.products.units import TOTAL, Units

ByUnit = Float[np.ndarray, "lead unit"]


class _StateRule(NamedTuple):
    warn: float  # the chance from which it is warned of
    event: str  # ends the words "a 40% chance"


# As for ramps, a miss costs more than a false alarm. A storm takes a farm from full power to none, so it costs most.
STATES = {
    "storm": _StateRule(0.1, "of a shutdown in a storm"),
    "icing": _StateRule(Ramp.warn, "of icing"),
    "down": _StateRule(Ramp.warn, "of being down"),
    "derated": _StateRule(Ramp.warn, "of giving less than the wind allows"),
    "capped": _StateRule(Ramp.warn, "of being held at a limit"),
    "stuck": _StateRule(Ramp.warn, "of a stuck meter"),
}
# The kinds of notice that are warned of as a bad feed.
FEED_NOTICES = {
    "bad-reading",
    "bad-weather-run",
    "failed-fetch",
    "missing-source",
    "missing-weather",
    "other-weather",
    "overdue-weather",
    "short-weather",
    "silent",
}
_LONGEST_LULL = clock.HOUR  # warnings of one kind and unit that are no further apart are one warning
_SUMMED_LEVELS = ("region", TOTAL)  # that get a row for their farms' states
_LEAST_WEIGHT = 1e-6  # of a farm's capacity, so that a state with nothing at stake still has a chance for a group


class _Warning(NamedTuple):
    kind: str
    unit: int  # its position
    start: int
    end: int
    chance: float
    at_stake_mw: float
    sentence: str


_SCHEMA = {
    "kind": pl.String,
    "unit": pl.UInt32,
    "start": pl.Int64,
    "end": pl.Int64,
    "chance": pl.Float32,
    "at_stake_mw": pl.Float32,
    "sentence": pl.String,
}


@dataclass(frozen=True)
class _Forecast:
    """The forecast that is warned about."""

    distributions: Distributions
    units: Units

    @property
    def origin(self) -> int:
        return self.distributions.known.origins.item()

    @property
    def step(self) -> int:
        return self.distributions.known.step

    @property
    def zone(self) -> str:
        return self.distributions.known.fleet.timezone

    @cached_property
    def mean_mw(self) -> ByUnit:
        return self.units.summed(self.distributions.mean[:, 0] * self.units.farm_capacity)

    def time(self, steps: int) -> int:
        """The instant so many steps after the origin."""
        return self.origin + steps * self.step

    def spans(self, is_warned: Bool[np.ndarray, "lead unit"]) -> Iterator[tuple[int, slice]]:
        """Each unit's runs of leads that are warned of, with short lulls bridged."""
        longest_lull = _LONGEST_LULL // self.step
        for unit in np.flatnonzero(is_warned.any(axis=0)).tolist():
            leads = np.flatnonzero(is_warned[:, unit])
            lulls = np.diff(leads) - 1
            for run in np.split(leads, np.flatnonzero(lulls > longest_lull) + 1):
                yield unit, slice(int(run[0]), int(run[-1]) + 1)

    def sentence(self, subject: str, event: str, start: int, end: int, chance: float, at_stake_mw: float) -> str:
        span = f"from {clock.show(start, self.zone)} to {clock.show(end, self.zone)}"
        return f"{subject}: {chance:.0%} chance {event} {span}, with {at_stake_mw:,.1f} MW at stake."


def warning_table(
    distributions: Distributions, units: Units, notices: Sequence[Notice], ramp: Ramp, ramps: pl.DataFrame
) -> pl.DataFrame:
    """A row for each warning, with the largest product of chance and MW first.

    Args:
        distributions: From a single origin.
        units: The farms and their groups.
        notices: Those of that forecast.
        ramp: What counts as a ramp.
        ramps: The table of that ramp's probabilities, from `ramp_table`.

    Returns:
        The columns `kind`, `unit`, `level`, `start`, `end`, `chance`, `at_stake_mw`, `sentence`, `origin` and `model`.
    """
    forecast = _Forecast(distributions, units)
    warnings = [*_of_ramps(forecast, ramp, ramps), *_of_feeds(forecast, notices)]
    for kind in STATES:
        warnings += _of_state(forecast, kind)

    rows = pl.DataFrame(warnings, _SCHEMA, orient="row")
    rows = rows.sort(-pl.col("chance") * pl.col("at_stake_mw"), "start", "unit", maintain_order=True)
    return rows.select(
        "kind",
        pl.Series("unit", units.names).gather(rows["unit"]),
        pl.Series("level", units.levels).gather(rows["unit"]),
        clock.as_datetime(pl.col("start", "end"), forecast.zone),
        "chance",
        "at_stake_mw",
        "sentence",
        origin=clock.as_datetime(pl.lit(forecast.origin), forecast.zone),
        model=pl.lit(ramps["model"][0]),
    )


def _of_ramps(forecast: _Forecast, ramp: Ramp, ramps: pl.DataFrame) -> Iterator[_Warning]:
    """At stake is how far the mean moves that way within the span, and at least the ramp's size."""
    units = forecast.units
    path_mw = np.vstack([starts(forecast.distributions, units), forecast.mean_mw])  # from the origin on
    within = clock.spell(ramp.steps * forecast.step)
    for way, sign in {"rise": 1, "fall": -1}.items():
        probability = ramps[way].to_numpy().reshape(forecast.mean_mw.shape)  # that a ramp ends at each lead
        event = f"of a {way} by {100 * ramp.size:g}% of capacity within {within},"
        for unit, leads in forecast.spans(probability >= ramp.warn):
            first_step = max(leads.start + 1 - ramp.steps, 0)  # at which the first of these ramps may begin
            climb_mw = sign * path_mw[first_step : leads.stop + 1, unit]
            largest_move_mw = (climb_mw - np.minimum.accumulate(climb_mw)).max()
            at_stake_mw = float(max(largest_move_mw, ramp.size * units.capacity[unit]))
            chance = probability[leads, unit].max()
            figures = (forecast.time(first_step), forecast.time(leads.stop), chance, at_stake_mw)
            yield _Warning(f"ramp-{way}", unit, *figures, forecast.sentence(units.names[unit], event, *figures))


def _of_state(forecast: _Forecast, kind: str) -> Iterator[_Warning]:
    """For farms, and for each region and the total in which it is not a matter of one farm among others."""
    records = [held for held in forecast.distributions.states if held.kind == kind]
    if not records:
        return
    units = forecast.units
    rule = STATES[kind]
    chance, at_stake = _combined(records)
    is_warned = chance >= rule.warn

    # A group's figures are those of its farms that are warned of. Its chance is their mean, weighted by the stakes.
    at_stake_mw = units.summed(is_warned * at_stake * units.farm_capacity)
    weight = is_warned * np.maximum(at_stake, _LEAST_WEIGHT) * units.farm_capacity
    chance = arrays.fill(arrays.ratio(units.summed(weight * chance), units.summed(weight)), 0)
    since = _since(records, forecast.origin)

    for unit, leads in forecast.spans(units.summed(is_warned) > 0):
        subject = units.names[unit]
        farms = np.array([unit])
        if units.levels[unit] != "farm":
            members = units.groups[unit - len(units.farm_capacity)]
            farms = members[is_warned[leads][:, members].any(axis=0)]
            is_one_of_many = len(farms) == 1 < len(members)
            if units.levels[unit] not in _SUMMED_LEVELS or is_one_of_many:
                continue
            subject += f", at {len(farms):,} of {len(members):,} farms" if len(members) > 1 else ""
        start = int(since[farms].min()) if leads.start == 0 else forecast.time(leads.start)
        figures = (start, forecast.time(leads.stop), chance[leads, unit].max(), at_stake_mw[leads, unit].max())
        yield _Warning(kind, unit, *figures, forecast.sentence(subject, rule.event, *figures))


def _combined(records: Sequence[Held]) -> tuple[Float[np.ndarray, "lead farm"], Float[np.ndarray, "lead farm"]]:
    """The chance that any of some states holds, and by what share of capacity the mean then moves, either way."""
    probabilities = np.stack([held.probability[:, 0] for held in records])
    stakes = np.stack([held.at_stake[:, 0] for held in records])
    chance = probabilities[0] if len(records) == 1 else 1 - (1 - probabilities).prod(axis=0)
    expected = np.abs((probabilities * stakes).sum(axis=0))
    return chance, arrays.fill(arrays.ratio(expected, chance), 0)


def _since(records: Sequence[Held], origin: int) -> Int[np.ndarray, " farm"]:
    """When each farm's state began, or else the origin."""
    since = np.full(records[0].probability.shape[-1], origin)
    for held in records:
        if held.since is not None:
            since = np.where(held.since[0] > 0, np.minimum(since, held.since[0]), since)
    return since


def _of_feeds(forecast: _Forecast, notices: Sequence[Notice]) -> Iterator[_Warning]:
    """A bad feed is certain. At stake is the highest forecast that rests on it."""
    positions = {name: position for position, name in enumerate(forecast.units.names)}
    horizon = len(forecast.mean_mw)
    for notice in notices:
        if notice.kind not in FEED_NOTICES:
            continue
        start = forecast.origin if notice.start is None else notice.start
        end = forecast.time(horizon) if notice.end is None else notice.end
        first_lead = np.clip((start - forecast.origin) // forecast.step, 0, horizon - 1)
        mean_mw = forecast.mean_mw[first_lead:]

        named = [positions[farm] for farm in notice.farms if farm in positions] or [positions[TOTAL]]
        at_stake_mw = dict(zip(named, mean_mw[:, named].max(axis=0), strict=True))
        if len(named) > 1:
            at_stake_mw[positions[TOTAL]] = mean_mw[:, named].sum(axis=1).max()
        for unit, mw in at_stake_mw.items():
            yield _Warning("bad-feed", unit, start, end, 1.0, mw, notice.sentence)
