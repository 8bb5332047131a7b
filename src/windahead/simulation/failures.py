"""How simulated farms fail: outages and lost readings. The constants are round figures, not fitted to data."""

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import clock
from windahead.simulation.sites import Sites

_BETWEEN_OUTAGES = 60 * clock.DAY  # at one farm, on average
_OUTAGE_HOURS = (3, 36)  # the shortest and the longest
_SHARES_LEFT = [0, 0.3, 0.5, 0.7]  # of capacity; each is as likely
_NOTICES = [0, 3 * clock.DAY]  # a fault is announced as it starts, and maintenance ahead
_NOTICE_PROBABILITIES = [0.3, 0.7]
_SPELL_STEPS = 12  # of a spell of lost readings


def outages(
    sites: Sites, times: Int[np.ndarray, " time"], rng: np.random.Generator
) -> tuple[pl.DataFrame, Float[np.ndarray, "time farm"]]:
    """The outages table, and the share of capacity that is available in the intervals that end at `times`."""
    farms = sites.table.height
    step = int(times[1] - times[0])
    count = rng.poisson(farms * len(times) * step / _BETWEEN_OUTAGES)
    farm = rng.integers(farms, size=count)
    first_step = rng.integers(len(times), size=count)
    hours = rng.uniform(*_OUTAGE_HOURS, count)
    steps = np.ceil(hours * clock.HOUR / step).astype(int)
    share_left = rng.choice(_SHARES_LEFT, count)
    notice = rng.choice(_NOTICES, count, p=_NOTICE_PROBABILITIES)

    available = np.ones((len(times), farms), np.float32)
    for column, first, length, share in zip(farm, first_step, steps, share_left, strict=True):
        during = slice(first, first + length)
        available[during, column] = available[during, column].clip(max=share)

    starts = times[first_step] - step
    table = pl.DataFrame(
        {
            "farm": sites.table["farm"].gather(farm),
            "start": clock.datetimes(starts),
            "end": clock.datetimes(starts + steps * step),
            "available_mw": (share_left * sites.capacity_mw[farm]).round(3),
            "announced_at": clock.datetimes(starts - notice),
        }
    )
    return table.sort("start", "farm"), available


def lost_readings(
    times: int, farms: int, probability: float, rng: np.random.Generator
) -> Bool[np.ndarray, "time farm"]:
    """Which readings are lost, each with `probability`: half of them in spells, and half singly."""
    spells = rng.random((times // _SPELL_STEPS + 1, farms)) < probability / 2
    in_a_spell = spells.repeat(_SPELL_STEPS, axis=0)[:times]
    probability_outside_spells = probability / (2 - probability)  # the other half, over what the spells leave
    singly = rng.random((times, farms), np.float32) < probability_outside_spells
    return in_a_spell | singly
