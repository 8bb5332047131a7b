"""Where an announcement and the meter disagree for long, the meter wins.

A farm that delivers more than its outage allows came back early, or stopped late, or somebody forgot to end the outage.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from windahead import arrays
from windahead.clock import HOUR
from windahead.fleet.outages import Announcement, Outages
from windahead.fleet.plant import DatedCapacity, exceeds
from windahead.fleet.timeline import Timeline

_DOUBTED_AFTER = 2 * HOUR  # of readings that disagree, within twice that time; a test run of a turbine is shorter
_FEWEST_READINGS = 3  # with long steps, so that a stop that begins a little late is no disagreement
_DOUBTED_FOR = 3 * HOUR  # after the last such reading, so that an outage that began late counts again
_VOID_AFTER = 12 * HOUR  # of such readings in all; from then on, no calm brings the announcement back


class Overruled(NamedTuple):
    """An announcement that origins from `since` to just before `until` take to have ended at `ended`."""

    announcement: Announcement
    ended: int
    since: int
    until: int


def overruled(outages: Outages, meter: Timeline, dated: DatedCapacity, step: int) -> list[Overruled]:
    """Each reading counts as it first came, and from then on, so that no origin is told of a later one."""
    if not outages.rows:
        return []
    rows = outages.columns
    first = np.searchsorted(meter.times, np.asarray(rows.start) + step, "left")
    last = np.searchsorted(meter.times, np.asarray(rows.end), "right")
    outage, position = arrays.ranges(first, np.maximum(first, last))
    farm = np.take(rows.farm, outage)
    row, arrival = meter.index.first_rows(position, farm)
    allowed = np.minimum(rows.available, rows.limit)
    disagrees = exceeds(meter.values[0, row], allowed[outage], dated.built_for_rows(meter.times[position], farm))

    found: list[Overruled] = []
    needed = max(_DOUBTED_AFTER // step, _FEWEST_READINGS)
    outage, position, arrival = outage[disagrees], position[disagrees], arrival[disagrees]
    for number in np.flatnonzero(np.bincount(outage) >= needed):
        own = slice(*np.searchsorted(outage, [number, number + 1]))
        by_arrival = np.argsort(arrival[own], kind="stable")
        stamps = meter.times[position[own][by_arrival]]
        found += _doubts(outages.rows[number], stamps, arrival[own][by_arrival], needed, step)
    return found


def _doubts(
    announcement: Announcement, stamps: Int[np.ndarray, " reading"], arrivals: np.ndarray, needed: int, step: int
) -> Iterator[Overruled]:
    """The spans of origins in which these readings, which are in order of arrival, overrule the announcement."""
    void_after = max(_VOID_AFTER // step, needed)
    spans: list[list[int]] = []
    for count in range(needed, min(len(stamps), void_after) + 1):
        arrival = int(arrivals[count - 1])
        is_void = count == void_after
        if not is_void and np.ptp(stamps[count - needed : count]) > 2 * needed * step:
            continue
        until = announcement.superseded if is_void else arrival + max(_DOUBTED_FOR, 2 * step)
        if spans and arrival <= spans[-1][1]:
            spans[-1][1] = until
        else:
            spans.append([arrival, until])
    for since, until in spans:
        since, until = max(since, announcement.announced), min(until, announcement.superseded)
        if since < until:
            yield Overruled(announcement, int(stamps[0]) - step, since, until)


def amended(outages: Outages, doubts: list[Overruled]) -> Outages:
    """With each overruled announcement cut short, for the origins that doubt it."""
    by_announcement: dict[Announcement, list[Overruled]] = {}
    for doubt in doubts:
        by_announcement.setdefault(doubt.announcement, []).append(doubt)
    rows = []
    for row in outages.rows:
        believed_from = row.announced
        for doubt in by_announcement.get(row, []):
            rows.append(row._replace(announced=believed_from, superseded=doubt.since))
            rows.append(row._replace(end=doubt.ended, announced=doubt.since, superseded=doubt.until))
            believed_from = doubt.until
        rows.append(row._replace(announced=believed_from))
    return Outages(tuple(rows))
