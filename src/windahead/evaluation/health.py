"""What is wrong with a fleet's data, and what training does about it."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import arrays, clock, parallel
from windahead.fleet import quality
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.suspects import expected, suspects, wind_evidence
from windahead.io.plausibility import Remark
from windahead.io.schema import nearest_hub

_MASKED = "Training takes them as gaps."
_SOFT = "Training never learns their onset or fits curves to them."
REMEDIES = {
    "fault": "Training refuses the fleet until this is mended.",
    "no readings": "It is forecast as a typical farm, with wider intervals.",
    "gaps": "Gaps are never targets, and models forecast through them.",
    "duplicates": "Equal rows count once.",
    "other step": "It is brought to the fleet's step, keeping its energy.",
    "sentinels": _MASKED,
    "impossible values": _MASKED,
    "over capacity": "Training clips them to capacity. Check capacity_mw.",
    "far below capacity": (
        "Training learns the level, but scores are shares of the capacity. Check the unit and capacity_mw."
    ),
    "speed unit": "Models scale speed by its mean, so they cope. Convert it to m/s all the same.",
    "swapped columns": "Training cannot tell. Swap the columns back.",
    "frozen meter": "Training takes them as gaps, and learns only how long such spells last.",
    "jittering meter": _SOFT,
    "likely curtailment": _SOFT,
    "likely outage": _SOFT,
    "curtailed or limited": _MASKED,
    "no weather delay": "A shorter true delay would make forecasts better, and a longer one backtests too good.",
    "no weather": "It borrows the weather of the other farms.",
    "shifted weather": (
        "fleetnet reads six hours around each target, so it learns a small shift. Mend the time zone or stamps."
    ),
}
_SHIFTS = np.arange(-26, 27) * clock.HOUR // 2
_POINTS, _POINTS_IN_ALL, _BINS = 1200, 150_000, 200


@dataclass(frozen=True)
class Curve:
    """A sample of one farm's readings against the best wind speed that it has."""

    wind: str
    speed: np.ndarray
    share: np.ndarray
    flagged: np.ndarray


@dataclass(frozen=True, repr=False)
class Health:
    """`findings` has a row for each kind of trouble at each farm. `ok` is False if training would refuse the fleet."""

    fleet: Fleet
    findings: pl.DataFrame
    bins: np.ndarray
    coverage: Float[np.ndarray, "farm bin"]
    curves: dict[str, Curve]

    @property
    def ok(self) -> bool:
        return not self.fleet.faults


def examine(fleet: Fleet) -> Health:
    stamps = fleet.measurements.times
    times = np.arange(stamps[0], stamps[-1] + 1, fleet.step)
    found = [Remark("fault", None, 1, fault.message) for fault in fleet.faults] + list(fleet.remarks)
    starts = np.unique(np.linspace(0, len(times), _BINS, endpoint=False).astype(int))
    coverage, curves = [], dict[str, Curve]()
    for part in parallel.batches(len(fleet.names), 64):
        farms = np.arange(part.start, part.stop)
        given, power = fleet.measurements.at(["power_mw", "power"], END_OF_TIME, times, farms)
        trusted, evidence = fleet.trusted(times, END_OF_TIME, farms), wind_evidence(fleet, times, farms, END_OF_TIME)
        frozen = quality.frozen(trusted, fleet.step)
        spells = suspects(fleet, times, farms, np.where(frozen, np.nan, trusted), END_OF_TIME)
        flags = {
            "frozen meter": frozen,
            "jittering meter": spells["jitter"],
            "likely curtailment": spells["curtailment"],
            "likely outage": spells["outage"],
        }
        flags |= {
            "curtailed or limited": np.isnan(trusted) & ~np.isnan(power),
            "over capacity": (given > 1.05 * fleet.capacity[farms]) & (power == 1),
        }
        coverage.append(
            (np.add.reduceat(~np.isnan(given), starts, dtype=int) / np.diff(starts, append=len(times))[:, None]).T
        )
        for index, farm in enumerate(farms):
            name, winds = (
                fleet.names[farm],
                {kind: values[:, index] for kind, values in evidence.items() if not np.isnan(values[:, index]).all()},
            )
            own = {kind: mask[:, index] for kind, mask in flags.items()}
            found += _spells(
                fleet,
                name,
                times,
                own | {"gaps": np.isnan(given[:, index]) & np.logical_or.accumulate(~np.isnan(given[:, index]))},
            )
            found += _levels(fleet, name, power[:, index], winds)
            for kind, speed in list(winds.items())[:1]:
                there = np.flatnonzero(~np.isnan(speed + power[:, index]))
                there = there[:: 1 + len(there) // min(_POINTS, _POINTS_IN_ALL // len(fleet.names))]
                curves[name] = Curve(kind, speed[there], power[there, index], np.any(list(own.values()), 0)[there])
    rows = [
        (r.kind, r.farm, r.count, r.detail, REMEDIES[r.kind])
        for r in sorted(found + _shifts(fleet), key=lambda r: list(REMEDIES).index(r.kind))
    ]
    schema = {"finding": pl.String, "farm": pl.String, "count": pl.Int64, "detail": pl.String, "training": pl.String}
    return Health(
        fleet, fleet.labelled(pl.DataFrame(rows, schema, orient="row")), times[starts], np.vstack(coverage), curves
    )


def _spells(fleet: Fleet, farm: str, times: np.ndarray, masks: dict[str, np.ndarray]) -> list[Remark]:
    remarks = []
    for kind, mask in masks.items():
        if mask.any():
            starts, ends = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T
            longest = (ends - starts).argmax()
            length, since = (
                clock.spell(int((ends - starts)[longest]) * fleet.step),
                clock.show(times[starts[longest]], fleet.timezone),
            )
            remarks.append(
                Remark(
                    kind,
                    farm,
                    int(mask.sum()),
                    f"{mask.mean():.1%} of steps; the longest spell is {length} from {since}.",
                )
            )
    return remarks


def _levels(fleet: Fleet, farm: str, power: np.ndarray, winds: dict[str, np.ndarray]) -> list[Remark]:
    """Signs of a wrong unit, a wrong capacity or swapped columns."""
    if np.isnan(power).all():
        return [Remark("no readings", farm, 1, "It has no usable power.")]
    remarks, top = [], float(np.nanmax(power))
    if top < 0.3 and (top == 0 or np.count_nonzero(~np.isnan(power)) * fleet.step > 14 * clock.DAY or top < 0.002):
        remarks.append(Remark("far below capacity", farm, 1, f"Its highest reading is {top:.2%} of its capacity."))
    for kind, speed in winds.items():
        if (usual := float(np.nanmedian(speed))) > 14:
            remarks.append(
                Remark("speed unit", farm, 1, f"The median {kind} speed is {usual:.0f}, as if in km/h or knots.")
            )
    if np.mean(winds.get("measured wind", np.ones(1)) == 0) > 0.03 and np.mean(power == 0) <= 0.003:
        remarks.append(
            Remark(
                "swapped columns", farm, 1, "wind_speed is often zero and power_mw never is, as if each held the other."
            )
        )
    if fleet.weather and "forecast wind" not in winds:
        remarks.append(Remark("no weather", farm, 1, "It has no forecast wind speed over its readings."))
    return remarks


def _shifts(fleet: Fleet) -> list[Remark]:
    """For each source, the shift at which forecast wind best explains the power of up to eight farms."""
    stamps, remarks = fleet.stamps(), []
    times, farms = stamps[:: 1 + len(stamps) // 3001], np.arange(0, len(fleet.names), 1 + len(fleet.names) // 8)
    power = fleet.trusted(times, END_OF_TIME, farms)
    for source, timeline in fleet.weather.items():
        name = nearest_hub(list(timeline.variables), "speed")
        speeds = timeline.around([name], np.array(END_OF_TIME), times - fleet.step // 2 + _SHIFTS[:, None], farms)[0]
        misses = np.array(
            [
                [arrays.mean((expected(s, p) - p) ** 2, 0) for s, p in zip(speed.T, power.T, strict=True)]
                for speed in speeds
            ]
        )
        if np.isnan(misses := arrays.mean(misses, 1)).all():
            continue
        best, unshifted = np.nanargmin(misses), misses[len(misses) // 2]
        if abs(shift := int(_SHIFTS[best])) >= clock.HOUR and misses[best] < 0.985 * unshifted:
            detail = (
                f"The stamps of '{source}' seem about {clock.spell(abs(shift))} too "
                f"{'late' if shift > 0 else 'early'}: moved, its wind explains power better."
            )
            remarks.append(Remark("shifted weather", None, 1, detail))
    return remarks
