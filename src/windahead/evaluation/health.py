"""Looking over a fleet's data, farm by farm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import charts, clock, parallel
from windahead.errors import bad_argument, choices
from windahead.evaluation import findings
from windahead.fleet import quality
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.suspects import suspects, wind_evidence
from windahead.io.plausibility import Remark
from windahead.parallel import FARMS_AT_ONCE

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_OVER_CAPACITY = 1.05  # a reading above this share of capacity is reported
_BINS = 200  # spans of time in the chart of coverage
_POINTS_OF_A_FARM = 1200  # in a sample of a power curve; with the next, this bounds the page's size
_POINTS_IN_ALL = 150_000


@dataclass(frozen=True)
class CurveSample:
    """Some of one farm's readings against the best wind speed that it has.

    Attributes:
        wind: "measured wind" or "forecast wind".
        speed: In m/s.
        share: The readings, as shares of capacity.
        flagged: Whether a finding covers the reading.
    """

    wind: str
    speed: Float[np.ndarray, " point"]
    share: Float[np.ndarray, " point"]
    flagged: Bool[np.ndarray, " point"]


@dataclass(frozen=True, repr=False)
class Health:
    """What is wrong with a fleet's data, and what training does about it.

    Attributes:
        fleet: The fleet that was checked.
        findings: A row for each kind of trouble at each farm.
        bins: The first time of each span of `coverage`, in seconds since 1970.
        coverage: The share of each span's steps that have a reading.
        curves: A sample of the power curve of each farm that has a wind speed.
    """

    fleet: Fleet
    findings: pl.DataFrame
    bins: Int[np.ndarray, " bin"]
    coverage: Float[np.ndarray, "farm bin"]
    curves: dict[str, CurveSample]

    @property
    def ok(self) -> bool:
        """False if training would refuse the fleet."""
        return not self.fleet.faults

    def __repr__(self) -> str:
        return f"<{self._title}: findings={self.findings.height}, ok={self.ok}>"

    def _repr_html_(self) -> str:
        verdict = "Training accepts the fleet." if self.ok else "Training would refuse the fleet."
        return charts.html_summary(self._title, [f"Findings: {self.findings.height}. {verdict}"], self.findings)

    @property
    def _title(self) -> str:
        return charts.titled(f"Check of {self.fleet.name}", self.fleet.simulated)

    def plot(self, farm: str | None = None) -> "Figure":
        """Draw when each farm has readings, or one farm's power curve.

        Args:
            farm: The farm whose readings to draw against its wind, with the flagged ones apart.

        Returns:
            A Plotly figure.
        """
        if farm is None:
            times = clock.datetimes(self.bins, self.fleet.timezone)
            return charts.data_coverage(self.fleet.names, times, self.coverage, self._title)
        if farm not in self.curves:
            raise bad_argument("farm", farm, f"is not a farm with a wind speed. {choices(farm, self.curves)}")
        curve = self.curves[farm]
        points = pl.DataFrame({"speed": curve.speed, "share": curve.share, "flagged": curve.flagged})
        return charts.power_curve(points, curve.wind, f"{self._title}, {farm}")


@dataclass(frozen=True)
class _FarmHistory:
    """One farm at every step of the fleet's history."""

    name: str
    is_metered: bool
    has_reading: Bool[np.ndarray, " time"]
    power: Float[np.ndarray, " time"]  # the possible readings, as shares of capacity
    winds: dict[str, Float[np.ndarray, " time"]]  # those that it has, the better evidence first
    flags: dict[str, Bool[np.ndarray, " time"]]  # by the kind of finding

    @property
    def gaps(self) -> Bool[np.ndarray, " time"]:
        """The steps without a reading, after the first reading."""
        return ~self.has_reading & np.logical_or.accumulate(self.has_reading)

    def curve(self, most_points: int) -> CurveSample:
        wind, speed = next(iter(self.winds.items()))
        complete = np.flatnonzero(~np.isnan(speed + self.power))
        sample = complete[:: 1 + len(complete) // most_points]
        flagged = np.any(list(self.flags.values()), axis=0)
        return CurveSample(wind, speed[sample], self.power[sample], flagged[sample])


def examine(fleet: Fleet) -> Health:
    """Check all of a fleet's data. The fleet may have faults that would stop training."""
    stamps = fleet.measurements.times
    times = np.arange(stamps[0], stamps[-1] + 1, fleet.step)
    bin_starts = np.unique(np.linspace(0, len(times), _BINS, endpoint=False).astype(int))
    bin_steps = np.diff(bin_starts, append=len(times))
    most_points = min(_POINTS_OF_A_FARM, _POINTS_IN_ALL // len(fleet.names))

    remarks = [Remark("fault", None, 1, fault.message) for fault in fleet.faults]
    remarks += fleet.remarks
    coverage = []
    curves = {}
    for batch in parallel.batches(len(fleet.names), FARMS_AT_ONCE):
        for farm in _histories(fleet, times, np.arange(batch.start, batch.stop)):
            if farm.is_metered:
                remarks += findings.about_spells(fleet, farm.name, times, farm.flags | {"gaps": farm.gaps})
                remarks += findings.about_magnitudes(fleet, farm.name, farm.power, farm.winds)
            coverage.append(np.add.reduceat(farm.has_reading, bin_starts, dtype=int) / bin_steps)
            if farm.winds:
                curves[farm.name] = farm.curve(most_points)
    remarks += findings.about_shifts(fleet)
    return Health(fleet, fleet.labelled(findings.table(remarks)), times[bin_starts], np.stack(coverage), curves)


def _histories(
    fleet: Fleet, times: Int[np.ndarray, " time"], farms: Int[np.ndarray, " farm"]
) -> Iterator[_FarmHistory]:
    """Read and flag some farms together, and give them one by one."""
    given_mw, power = fleet.measurements.at(["power_mw", "power"], END_OF_TIME, times, farms)
    trusted = fleet.potential(times, END_OF_TIME, farms)
    meter = fleet.meters.meter(END_OF_TIME, times, farms)
    winds = wind_evidence(fleet, times, farms, END_OF_TIME)
    frozen = quality.frozen(trusted, fleet.step)
    spells = suspects(fleet, times, farms, np.where(frozen, np.nan, trusted), END_OF_TIME)
    was_clipped = power == 1
    flags = {
        "frozen meter": frozen,
        "jittering meter": spells["jitter"],
        "likely curtailment": spells["curtailment"],
        "likely outage": spells["outage"],
        "curtailed or limited": np.isnan(trusted) & ~np.isnan(meter),
        "set aside": np.isnan(meter) & ~np.isnan(power) & fleet.metered[farms],
        "over capacity": (given_mw > _OVER_CAPACITY * fleet.capacity[farms]) & was_clipped,
    }
    for column, farm in enumerate(farms):
        own_winds = {kind: speeds[:, column] for kind, speeds in winds.items()}
        yield _FarmHistory(
            name=fleet.names[farm],
            is_metered=fleet.metered[farm],
            has_reading=~np.isnan(given_mw[:, column]),
            power=power[:, column],
            winds={kind: speed for kind, speed in own_winds.items() if not np.isnan(speed).all()},
            flags={kind: flagged[:, column] for kind, flagged in flags.items()},
        )
