"""What the readings report of the plant, beyond what was announced: `available_mw`, `limit_mw` and `curtailed`.

A report has no end, so it is a state that holds with a probability. Levels are shares of the capacity that is built.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import arrays
from windahead.clock import HOUR
from windahead.fleet.fleet import Known
from windahead.fleet.plant import Plant, exceeds
from windahead.fleet.task import Task
from windahead.models.base import all_leads
from windahead.postprocess.mixing import State
from windahead.postprocess.states.holding import HEAD_START, lasting
from windahead.postprocess.states.signs import SEEN_OVER
from windahead.stored import Stored

_LAGS = np.append(0, np.geomspace(HOUR / 6, SEEN_OVER, 32))  # at which reports are looked up
_SAME_WITHIN = 0.02  # levels that are closer say the same
_STANDS_AFTER = SEEN_OVER // 2  # with readings for only less than this, no level is taken to stay
_STRENGTH = 3  # past reports that count as much as the usual frailty

Levels = Float[np.ndarray, "time *origin farm"]  # 1 where nothing is held back, and NaN without a reading


class _Reports(NamedTuple):
    available: Levels
    limit: Levels
    curtailed: Levels  # the reading, where it has the flag and no limit explains that


class Frailties(Stored):
    """The higher, the sooner a report ends; see `lasting`. A bare flag is mostly of a passing order."""

    available: float = Field(default=0.15, description="Of a reported `available_mw`.")
    limit: float = Field(default=0.15, description="Of a reported `limit_mw`.")
    curtailed: float = Field(default=0.5, description="Of the flag `curtailed`.")

    @classmethod
    def fit(cls, task: Task) -> Self:
        usual = cls()
        if not task.history.fleet.meters.is_reported:
            return usual
        some_farms = task.sample("reports").farms
        hindsight = Known(task.history.fleet, np.array([task.until]), some_farms)
        reports = _reports(hindsight, task.times[:, None] - task.until)._asdict()
        return cls(
            **{name: _frailty(levels[:, 0], task.step, getattr(usual, name)) for name, levels in reports.items()}
        )


def _frailty(levels: Float[np.ndarray, "time farm"], step: int, usual: float) -> float:
    """The likeliest for the spells below each farm's highest level so far. One that goes on has only lasted."""
    is_low = (levels < np.fmax.accumulate(levels) - _SAME_WITHIN).T
    edges = np.diff(is_low, prepend=False, append=False)
    _, position = np.nonzero(edges)
    starts, ends = position[::2], position[1::2]
    ended = (ends < len(levels)).sum()
    exposure = np.log1p((ends - starts) * step / HEAD_START).sum()
    return float((ended + _STRENGTH) / (exposure + _STRENGTH / usual))


def _reports(known: Known, offsets: Int[np.ndarray, "time 1"]) -> _Reports:
    announced = known.plant(offsets)
    meter = known.meter(offsets)
    available, limit, flag = known.fleet.meters.reported(known.origins, known.origins + offsets, known.farms)

    available_before, limit_before, _ = known.fleet.meters.reported(
        known.origins, known.origins + offsets - known.step, known.farms
    )

    def level(share: np.ndarray, is_no_news: np.ndarray) -> Levels:
        return np.where(is_no_news, np.float32(1), arrays.ratio(share, announced.built))

    def beyond(share: np.ndarray, before: np.ndarray, allowed: np.ndarray) -> Levels:
        """A report is no news where it is left empty, an announcement says as much, or the meter says otherwise."""
        is_left_empty = np.isnan(share) & ~np.isnan(meter)
        is_announced = share >= allowed - _SAME_WITHIN * announced.built
        is_not_new = before <= share + _SAME_WITHIN  # an order that came within the interval does not show in its mean
        return level(share, is_left_empty | is_announced | (is_not_new & exceeds(meter, share, announced.built)))

    is_explained = (announced.most < announced.built) | (limit < announced.built)
    curtailed = level(meter, ~np.isnan(meter) & (~(flag > 0) | is_explained))
    return _Reports(
        beyond(available, available_before, announced.available), beyond(limit, limit_before, announced.most), curtailed
    )


class _Level(NamedTuple):
    share: Float[np.ndarray, "origin farm"]
    probability: Float[np.ndarray, "#lead origin farm"]
    since: Int[np.ndarray, "origin farm"] | None


def reported_states(known: Known, coming: Plant, frailties: Frailties) -> list[State]:
    """For a forecast that the availability of `coming`, which is what was announced for its leads, has scaled."""
    if not known.fleet.meters.is_reported:
        return []
    steps_back = (_LAGS + known.fleet.config.measurement_delay) // known.step
    lags = np.unique(steps_back).astype(int) * known.step
    reports = _reports(known, -lags[:, None])
    leads = all_leads(len(coming.built))[..., None] * known.step

    def latest(levels: Levels, frailty: float) -> _Level:
        """The last report, which may pass."""
        newest = np.isnan(levels).argmin(0)
        share = arrays.fill(np.take_along_axis(levels, newest[None], 0)[0], 1)
        was_higher = np.logical_or.accumulate(levels > share + _SAME_WITHIN)
        oldest = arrays.last_true(~was_higher & ~np.isnan(levels))
        probability = lasting(lags[oldest] - lags[newest], leads + lags[newest], frailty)
        is_below = share < standing(levels).share
        return _Level(share, probability * is_below, known.origins[:, None] - lags[oldest] - known.step)

    def standing(levels: Levels) -> _Level:
        """The highest of a fortnight, which is taken to stay, as while a farm is being built."""
        is_long_known = (~np.isnan(levels[lags > _STANDS_AFTER])).any(0)
        share = np.where(is_long_known, np.fmax.reduce(levels), np.float32(1))
        return _Level(share, (share < 1)[None], None)

    def factor(share: np.ndarray, within: np.ndarray) -> np.ndarray:
        return arrays.fill(arrays.ratio(share, within), 1).clip(max=1)

    stays, temporary = standing(reports.available), latest(reports.available, frailties.available)
    left = np.minimum(stays.share, coming.available)
    states = [
        State("derated", stays.probability, factor(stays.share, coming.available)),
        State("derated", temporary.probability, factor(temporary.share, left), since=temporary.since),
    ]
    caps = [
        standing(reports.limit),
        latest(reports.limit, frailties.limit),
        latest(reports.curtailed, frailties.curtailed),
    ]
    return states + [State("capped", cap.probability, ceiling=cap.share, since=cap.since) for cap in caps]
