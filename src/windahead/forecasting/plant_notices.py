"""Notices about what a forecast did not believe: bad readings, overruled outages and edited capacities."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from windahead import clock
from windahead.clock import HOUR
from windahead.errors import some
from windahead.fleet import screen, telegrams
from windahead.fleet.names import positions
from windahead.fleet.overruling import Overruled
from windahead.forecasting.situation import Found, Situation
from windahead.notice import Notice
from windahead.postprocess.capacity import TrainedCapacity

_NAMED_FOR = 6 * HOUR  # after a bad reading; by then newer ones have taken its place in the forecast
_WHY = {
    screen.IMPOSSIBLE: "they are impossible for the farm's capacity",
    telegrams.SPIKE: "they jump further than the wind can take a farm",
    telegrams.WRONG_UNIT: "they seem to be in another unit",
    telegrams.LOST_LINK: "they fell to zero at once, as when a link is lost",
    telegrams.ALL_AT_ONCE: "the farms all changed at once",
}


def bad_readings(situation: Situation) -> Found:
    """A notice for each kind of fault among the latest readings."""
    fleet = situation.fleet
    reach = max(_NAMED_FOR, 2 * fleet.step) + fleet.config.measurement_delay
    is_in_reach = pl.col("time").is_between(min(situation.origins) - reach, max(situation.origins))
    candidates = fleet.meters.set_aside.filter(is_in_reach)
    if candidates.is_empty():
        return
    for origin in situation.origins:
        lately = candidates.filter(pl.col("time") > origin - reach, pl.col("arrival") <= origin)
        for (kind,), rows in lately.group_by("kind", maintain_order=True):
            farms = tuple(fleet.names[farm] for farm in rows["farm"].unique().sort())
            first, last = int(rows["time"][0]), int(rows["time"][-1])
            when = f"at {clock.show(first, fleet.timezone)}"
            if last > first:
                when = f"from {clock.show(first, fleet.timezone)} to {clock.show(last, fleet.timezone)}"
            sentence = f"Readings {when} are set aside, since {_WHY[kind]}: {some(farms)}."
            yield origin, Notice("bad-reading", sentence, farms, first - fleet.step, last)


def stale_outages(situation: Situation) -> Found:
    """Announcements that would still be in force, if the meter had not overruled them."""
    fleet = situation.fleet
    for origin, doubt in _in_force(fleet.meters.overruled, situation):
        farm = fleet.names[doubt.announcement.farm]
        start, ended = (clock.show(instant, fleet.timezone) for instant in (doubt.announcement.start, doubt.ended))
        sentence = (
            f"{farm} has been producing more than its outage of {start} allows since {ended}, so that stale "
            "outage is ignored. End it or correct it in the outages table."
        )
        yield origin, Notice("stale-outage", sentence, (farm,), doubt.ended)


def stale_capacities(situation: Situation) -> Found:
    fleet = situation.fleet
    for origin, doubt in _in_force(fleet.meters.outgrown, situation):
        farm = doubt.announcement.farm
        sentence = (
            f"{fleet.names[farm]} has been producing more than its dated capacity since "
            f"{clock.show(doubt.ended, fleet.timezone)}, so it is taken to have its largest, "
            f"{fleet.capacity[farm]:g} MW. Correct capacity_mw or valid_from in the farms table."
        )
        yield origin, Notice("stale-capacity", sentence, (fleet.names[farm],), doubt.ended)


def _in_force(doubts: list[Overruled], situation: Situation) -> Iterator[tuple[int, Overruled]]:
    for doubt in doubts:
        for origin in situation.origins:
            if doubt.since <= origin < min(doubt.until, doubt.announcement.end):
                yield origin, doubt


def changed_capacities(situation: Situation) -> Found:
    fleet = situation.fleet
    for step in situation.model.steps:
        if not isinstance(step, TrainedCapacity) or not step.on:
            continue
        ratio = step.ratio(fleet)
        trained_mw = step.capacity_mw[positions(fleet.names, step.farms)]
        for farm in np.flatnonzero(ratio != 1):
            sentence = (
                f"The capacity of {fleet.names[farm]} has changed from {trained_mw[farm]:g} MW in training to "
                f"{trained_mw[farm] / ratio[farm]:.6g} MW, so it is forecast at its old size until its readings show "
                "more. If it has grown, date the new capacity with valid_from; if this is a correction, train again."
            )
            notice = Notice("changed-capacity", sentence, (fleet.names[farm],))
            yield from ((origin, notice) for origin in situation.origins)
