"""A fleet in memory, and the view of it that a model gets."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead.clock import DAY, HOUR
from windahead.errors import InputError
from windahead.fleet import quality
from windahead.fleet.outages import Outages
from windahead.fleet.timeline import Timeline
from windahead.io.config import FleetConfig
from windahead.io.plausibility import Fault, Remark
from windahead.io.steps import Grid
from windahead.io.tables import capacity_of
from windahead.parallel import batches

END_OF_TIME = 2**61
_LASTING = 3 * DAY


@dataclass(frozen=True, repr=False)
class Fleet:
    """Farms with their measurements, weather and outages. Make one with `load_fleet`.

    In `measurements`, `power_mw` is every reading as given, for scores. Models get `power`: the possible readings, as
    shares of capacity. Each direction is a pair of variables, `..._sin` and `..._cos`, so that it can be averaged.
    """

    name: str
    farms: pl.DataFrame
    config: FleetConfig
    grid: Grid
    measurements: Timeline
    weather: dict[str, Timeline] = field(default_factory=dict)
    outages: Outages = field(default_factory=Outages)
    faults: tuple[Fault, ...] = ()
    remarks: tuple[Remark, ...] = ()

    def __repr__(self) -> str:
        return f"<{'Simulated fleet' if self.simulated else 'Fleet'} {self.name}: {len(self.names)} farms>"

    @cached_property
    def names(self) -> list[str]:
        return self.farms["farm"].to_list()

    @cached_property
    def capacity(self) -> Float[np.ndarray, " farm"]:
        return capacity_of(self.farms)

    @cached_property
    def radians(self) -> Float[np.ndarray, "2 farm"]:
        """Latitude and longitude, NaN where a farm has none."""
        return np.radians(self.farms.select("latitude", "longitude").to_numpy().astype(float)).T

    @property
    def timezone(self) -> str:
        return self.config.timezone or "UTC"

    def local_zone(self, needed_by: str) -> str:
        """The zone for work that rests on local days. Offsets in the times do not give one."""
        if self.config.timezone is None:
            raise InputError(
                f"{needed_by} needs the fleet's local time, and {self.name} states no time zone. Say it in fleet.toml, "
                'like timezone = "Europe/Berlin", or timezone = "UTC" if its days really follow UTC.'
            )
        return self.config.timezone

    @property
    def simulated(self) -> bool:
        return self.config.simulated

    @property
    def step(self) -> int:
        return self.grid.step

    @property
    def stamp_to_end(self) -> int:
        """Seconds from a reading's stamp in the fleet's files to the end of its interval."""
        return self.step * (self.config.stamps == "start")

    def stamps(self, until: int = END_OF_TIME) -> Int[np.ndarray, " time"]:
        """The times for which some farm's power had arrived."""
        return self.measurements.stamps("power", until)

    def latest_origin(self) -> int:
        """The first stamp of the grid by which the newest measurement had arrived."""
        self.check(END_OF_TIME)
        return self.grid.ceil(self.measurements.arrival(int(self.stamps()[-1])))

    def labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table of results, with a column that says so if they come from simulated data."""
        return table.with_columns(simulated=True) if self.simulated else table

    def fingerprint(self) -> str:
        """Text that changes if any of the data does."""
        timelines = [self.measurements, *self.weather.values()]
        arrays = [array for t in timelines for array in (t.times, t.values, t.starts, t.arrivals) if array is not None]
        sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
        about = [(timeline.variables, timeline.delay) for timeline in timelines]
        return f"{self.farms.rows()} {self.config} {self.outages} {list(self.weather)} {about} {sums}"

    def without_weather(self) -> "Fleet":
        return replace(self, weather={})

    def check(self, until: int) -> None:
        for fault in self.faults:
            if fault.since <= until:
                raise InputError(fault.message)

    def as_of(self, origins: Int[np.ndarray, " origin"]) -> "Known":
        """What had arrived by each origin. Training, backtests and live forecasts all read through this."""
        self.check(int(origins.max()))
        return Known(self, origins, np.arange(len(self.names)))

    def actual_mw(self, times: np.ndarray, until: int = END_OF_TIME) -> Float[np.ndarray, "*time farm"]:
        """What forecasts are scored against: the final readings, clipped at zero."""
        return self.measurements.at(["power_mw"], until, times, np.arange(len(self.names)))[0].clip(0)

    def targets(self, until: int) -> tuple[Int[np.ndarray, " time"], Float[np.ndarray, "time farm"]]:
        """What a model may learn from: shares of capacity, without frozen, curtailed or limited readings."""
        self.check(until)
        times = self.stamps(until)
        shares = np.empty((len(times), len(self.names)), np.float32)
        for part in batches(len(self.names) if len(times) else 0, 64):
            power = self.trusted(times, until, np.arange(part.start, part.stop))
            shares[:, part] = np.where(quality.frozen(power, self.step), np.nan, power)
        return times, shares

    def trusted(
        self, times: np.ndarray, until: int, farms: np.ndarray | None = None
    ) -> Float[np.ndarray, "*time farm"]:
        """Shares of capacity as known by `until`, without curtailed or limited readings."""
        farms = np.arange(len(self.names)) if farms is None else farms
        power, curtailed, available = self.measurements.at(["power", "curtailed", "available"], until, times, farms)
        available = np.fmin(available, self.outages.available(until, times, self.step, farms))
        return np.where(quality.held_back(power, curtailed, available), np.nan, power)


@dataclass(frozen=True)
class Known:
    """Some farms of a fleet as they were known at each of some origins. Offsets are seconds from the origin."""

    fleet: Fleet
    origins: Int[np.ndarray, " origin"]
    farms: Int[np.ndarray, " farm"]

    @property
    def names(self) -> list[str]:
        return [self.fleet.names[farm] for farm in self.farms]

    @property
    def capacity(self) -> Float[np.ndarray, " farm"]:
        return self.fleet.capacity[self.farms]

    @property
    def step(self) -> int:
        return self.fleet.step

    @property
    def weather_variables(self) -> dict[str, tuple[str, ...]]:
        return {source: timeline.variables for source, timeline in self.fleet.weather.items()}

    def members(self, index: int) -> "Known":
        """The farms behind one of `farms`, which is itself unless they are groups."""
        return self.of(np.array([index]))

    def earlier(self, seconds: int) -> "Known":
        return replace(self, origins=self.origins - seconds)

    def at(self, origins: slice | np.ndarray) -> "Known":
        return replace(self, origins=self.origins[origins])

    def of(self, farms: np.ndarray) -> "Known":
        return replace(self, farms=self.farms[farms])

    def measured(
        self, variables: Sequence[str], offsets: Int[np.ndarray, "*offset #origin"]
    ) -> Float[np.ndarray, "variable *offset origin farm"]:
        return self.fleet.measurements.at(variables, self.origins, self.origins + offsets, self.farms)

    def weather(
        self, source: str, variables: Sequence[str], offsets: Int[np.ndarray, "*offset #origin"]
    ) -> Float[np.ndarray, "variable *offset origin farm"]:
        times = self.origins + offsets
        if source not in self.fleet.weather:
            return np.full((len(variables), *times.shape, len(self.farms)), np.nan, np.float32)
        return self.fleet.weather[source].around(variables, self.origins, times, self.farms)

    def available(self, offsets: Int[np.ndarray, "*offset #origin"]) -> Float[np.ndarray, "*offset origin farm"]:
        return self.fleet.outages.available(self.origins, self.origins + offsets, self.fleet.step, self.farms)

    def read_once(self) -> "Known":
        """The same view, for reading many small groups of farms: each look-up is made once, for the whole fleet."""
        return _ReadOnce(self.fleet, self.origins, self.farms, {})

    def lasting_limit(self) -> Float[np.ndarray, "origin farm"]:
        """The most that each farm has reported as available in the last three days, as while it is being built.

        It is 1 under an announced outage, whose own end says when that limit lifts.
        """
        offsets = -np.arange(0, _LASTING, max(self.step, HOUR // self.step * self.step))[:, None]
        if "available" not in self.fleet.measurements.variables:
            return np.ones((len(self.origins), len(self.farms)), np.float32)
        reported = self.measured(["available"], offsets)[0]
        lasting = (~np.isnan(reported)).mean(0) > 0.5
        return np.where(
            lasting & (self.available(offsets) == 1).any(0), np.fmax.reduce(reported).clip(0, 1), np.float32(1)
        )

    def latest(self) -> tuple[Float[np.ndarray, "origin farm"], Float[np.ndarray, "origin farm"]]:
        """Each farm's last reading as a share of capacity, however old, and its age in seconds. NaN if it has none."""
        timeline = self.fleet.measurements
        power, age = np.full((2, len(self.origins), len(self.farms)), np.nan, np.float32)
        newest, skipped, width = np.searchsorted(timeline.times, self.origins, "right") - 1, 0, 2
        while (pending := np.isnan(power) & (newest >= skipped)[:, None]).any():
            rows, farms = np.flatnonzero(pending.any(1)), np.flatnonzero(pending.any(0))
            index = newest[rows] - skipped - np.arange(width)[:, None]
            times = np.where(index >= 0, timeline.times[index.clip(0)], -1)
            window = timeline.at(["power"], self.origins[rows], times, self.farms[farms])[0]
            first, cells = np.isnan(window).argmin(0), np.ix_(rows, farms)
            found = np.take_along_axis(window, first[None], 0)[0]
            new = pending[cells] & ~np.isnan(found)
            power[cells] = np.where(new, found, power[cells])
            age[cells] = np.where(new, self.origins[rows, None] - np.take_along_axis(times.T, first, 1), age[cells])
            skipped, width = skipped + width, min(4 * width, max(2, 4_000_000 // new.size))
        return power, age


@dataclass(frozen=True)
class _ReadOnce(Known):
    found: dict[object, np.ndarray]

    def _from_all(self, read: Callable[..., np.ndarray], offsets: np.ndarray, *what: object) -> np.ndarray:
        if (key := (str(what), self.origins.tobytes(), offsets.shape, offsets.tobytes())) not in self.found:
            self.found[key] = read(self.fleet.as_of(self.origins), *what, offsets)
        return self.found[key].take(self.farms, -1)

    def measured(self, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        return self._from_all(Known.measured, offsets, variables)

    def weather(self, source: str, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        return self._from_all(Known.weather, offsets, source, variables)
