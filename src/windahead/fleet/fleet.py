"""A fleet in memory, and the view of it that a model gets. All instants are seconds since 1970."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import arrays, charts, clock
from windahead.errors import InputError, bad_argument, some
from windahead.fleet import quality
from windahead.fleet.latest import last_readings
from windahead.fleet.meters import Meters
from windahead.fleet.outages import Outages
from windahead.fleet.plant import Plant
from windahead.fleet.timeline import Timeline
from windahead.fleet.weather_screen.set_aside import SetAside
from windahead.io.config import FleetConfig
from windahead.io.plausibility import Fault, Remark
from windahead.io.steps import Grid
from windahead.io.tables import capacity_of
from windahead.parallel import FARMS_AT_ONCE, batches

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

END_OF_TIME = 2**61  # an instant by which everything has arrived
_MOST_POINTS = 2000  # in a figure: about one for each pixel across a screen


@dataclass(frozen=True, repr=False)
class Fleet:
    """Farms with their measurements, weather and outages, read and checked. Make one with `load_fleet`.

    Every function that only reads a fleet takes a `Fleet` too, which saves reading the folder again. It is a
    copy, so it does not follow later changes to the folder. In a notebook it shows its farms, and `plot` draws their
    readings. Its instants are seconds since 1970, and a reading's time is the end of its interval.

    Attributes:
        name: The name of its folder, or "fleet" if it was made from frames.
        farms: A row for each farm, with the columns of the farms table. Where a capacity is dated, `capacity_mw` is the
            largest, and `capacities` lists them all.
        config: The keys of fleet.toml.
        grid: The time grid that the measurements lie on.
        measurements: The readings. `power_mw` is each reading as given, for scores, and `power` the possible ones
            as shares of capacity. A direction is two variables, `..._sin` and `..._cos`, so that it can be
            averaged.
        weather: The weather runs, by their source.
        outages: The announced outages and limits.
        faults: What is so wrong that any work that would read it stops.
        remarks: What is odd, for `check` to report.
        hidden: The farms that are unmetered only because the argument `unmetered` named them.
        bad_weather: The weather runs that were set aside, and are not in `weather`.
        weather_is_unread: Whether it was asked for without its weather.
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
    hidden: tuple[str, ...] = ()
    bad_weather: tuple[SetAside, ...] = ()
    weather_is_unread: bool = False

    def __repr__(self) -> str:
        kind = "Simulated fleet" if self.simulated else "Fleet"
        return f"<{kind} {self.name}: {len(self.names)} farms>"

    def _repr_html_(self) -> str:
        first = clock.show(self.measurements.times[0], self.timezone)
        last = clock.show(self.measurements.times[-1], self.timezone)
        notes = [
            f"Farms: {len(self.names):,}, with {self.capacity.sum():,.1f} MW in all.",
            f"Readings every {clock.spell(self.step)}, ending from {first} to {last}.",
            f"Weather: {some(self.weather) or 'none'}.",
        ]
        if self.faults:
            notes.append("It has faults that stop training, which `check` lists.")
        stated = [column.name for column in self.farms if column.count() and column.name != "capacities"]
        return charts.html_summary(self._title, notes, self.farms.select(stated))

    @property
    def _title(self) -> str:
        return charts.titled(f"Fleet {self.name}", self.simulated)

    def plot(self, farm: str | None = None) -> "Figure":
        """Draw the measured power in MW, and the capacity.

        A history of over 2,000 steps is drawn as means over equal spans, each at its span's end.

        Args:
            farm: The farm to draw. By default, the sum of the farms that have a reading in each span.

        Returns:
            A Plotly figure.
        """
        if farm is None:
            farms = self._every_farm
        elif farm in self.names:
            farms = np.array([self.names.index(farm)])
        else:
            raise bad_argument("farm", farm, f"is not in the fleet, which has {some(self.names)}.")

        stamps = self.measurements.times
        steps = (stamps[-1] - stamps[0]) // self.step + 1
        steps_in_a_span = math.ceil(steps / _MOST_POINTS)
        span = steps_in_a_span * self.step
        starts = np.arange(stamps[0], stamps[-1] + 1, span)
        times = starts[:, None] + np.arange(steps_in_a_span) * self.step
        ends = clock.datetimes(times[:, -1].clip(max=stamps[-1]), self.timezone)
        title = f"{self._title}, {farm or 'total'}, means over {clock.spell(span)}"
        return charts.measured_power(ends, self._sum_of_means(times, farms), float(self.capacity[farms].sum()), title)

    def _sum_of_means(
        self, times: Int[np.ndarray, "span step"], farms: Int[np.ndarray, " farm"]
    ) -> Float[np.ndarray, " span"]:
        """The sum of the farms' mean readings in each span, in MW. NaN where none has a reading."""
        means = np.empty((len(times), len(farms)))
        for part in batches(len(farms), FARMS_AT_ONCE):
            (power_mw,) = self.measurements.at(["power_mw"], END_OF_TIME, times, farms[part])
            means[:, part] = arrays.mean(power_mw, axis=1)
        has_none = np.isnan(means).all(axis=1)
        return np.where(has_none, np.nan, np.nansum(means, axis=1))

    @cached_property
    def names(self) -> list[str]:
        """The farms' names. Every array over farms has this order."""
        return self.farms["farm"].to_list()

    @cached_property
    def capacity(self) -> Float[np.ndarray, " farm"]:
        """Each farm's installed capacity in MW: its largest, if it is dated."""
        return capacity_of(self.farms)

    @cached_property
    def metered(self) -> Bool[np.ndarray, " farm"]:
        """False for a farm whose readings, if it has any, are only for scores."""
        return self.farms["metered"].to_numpy()

    @property
    def hub_height_m(self) -> Float[np.ndarray, " farm"]:
        """Each farm's own, or else a usual one."""
        return self.meters.hub_height_m

    @property
    def cut_out_speed(self) -> Float[np.ndarray, " farm"]:
        """The wind in m/s at which each farm's turbines stop: its own, or else the usual one."""
        return self.meters.cut_out_speed

    @cached_property
    def radians(self) -> Float[np.ndarray, "2 farm"]:
        """Latitude and longitude, NaN where a farm has none."""
        degrees = self.farms.select("latitude", "longitude").to_numpy().astype(float)
        return np.radians(degrees).T

    @property
    def timezone(self) -> str:
        """The zone in which results are given: the fleet's own, or else UTC."""
        return self.config.timezone or "UTC"

    def local_zone(self, needed_by: str) -> str:
        """The zone for work that rests on local days, which the fleet must state. Offsets in the times do not give one.

        Args:
            needed_by: The argument that asks for such work, as its caller typed it.
        """
        if self.config.timezone is None:
            raise InputError(
                f"{needed_by} needs the fleet's local time, and {self.name} states no time zone. Say it in fleet.toml, "
                'like timezone = "Europe/Berlin", or timezone = "UTC" if its days really follow UTC.',
                argument=needed_by,
            )
        return self.config.timezone

    @property
    def simulated(self) -> bool:
        """Whether the data is simulated, which every result then says."""
        return self.config.simulated

    @property
    def step(self) -> int:
        """Seconds from one reading to the next."""
        return self.grid.step

    @property
    def stamp_to_end(self) -> int:
        """Seconds from a reading's stamp in the fleet's files to the end of its interval."""
        return self.step if self.config.stamps == "start" else 0

    @property
    def _every_farm(self) -> Int[np.ndarray, " farm"]:
        return np.arange(len(self.names))

    def stamps(self, until: int = END_OF_TIME) -> Int[np.ndarray, " time"]:
        """The times for which some metered farm's power had arrived by `until`."""
        return self.meters.given.stamps("power", until)

    def latest_origin(self) -> int:
        """The first stamp of the grid by which the newest measurement had arrived."""
        self.check(END_OF_TIME)
        newest = int(self.stamps()[-1])
        return self.grid.ceil(self.measurements.arrival(newest))

    def labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table of results, with a column that says so if they come from simulated data."""
        return table.with_columns(simulated=True) if self.simulated else table

    def fingerprint(self) -> str:
        """Text that changes if any of the data does."""
        parts = [self.farms.rows(), self.config, self.outages, list(self.weather)]
        for timeline in (self.measurements, *self.weather.values()):
            contents = [timeline.values, *timeline.index.contents()]
            checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in contents]
            parts += [timeline.variables, checksums]
        return " ".join(map(str, parts))

    def without_weather(self) -> "Fleet":
        """The same fleet, as if it had no weather table."""
        return replace(self, weather={}, bad_weather=(), weather_is_unread=True)

    def with_readings(self, later: Timeline) -> "Fleet":
        """The same fleet with more measurements, of which only the newest need screening."""
        fleet = replace(self, measurements=self.measurements.joined(later))
        fleet.meters.go_on_from(self.meters, changed_since=int(later.times[0]))
        return fleet

    @cached_property
    def meters(self) -> Meters:
        """The readings as the screen and the plant make them out."""
        return Meters(self.farms, self.grid, self.measurements, self.outages, self.weather)

    def check(self, until: int) -> None:
        """Raise the InputError of the first fault in what had arrived by `until`."""
        for fault in self.faults:
            if fault.since <= until:
                raise fault.error()

    def as_of(self, origins: Int[np.ndarray, " origin"]) -> "Known":
        """What had arrived by each origin. Training, backtests and live forecasts all read through this."""
        self.check(int(origins.max()))
        return Known(self, origins, self._every_farm)

    def actual_mw(self, times: Int[np.ndarray, "*time"], until: int = END_OF_TIME) -> Float[np.ndarray, "*time farm"]:
        """What forecasts are scored against: the readings in MW as last corrected by `until`, clipped at zero."""
        (power_mw,) = self.measurements.at(["power_mw"], until, times, self._every_farm)
        return power_mw.clip(0)

    def targets(self, until: int) -> tuple[Int[np.ndarray, " time"], Float[np.ndarray, "time farm"]]:
        """What a model may learn from by the cut-off `until`.

        Returns:
            The stamps, and the potential at them as shares of capacity. Frozen readings are NaN too.
        """
        self.check(until)
        times = self.stamps(until)
        shares = np.empty((len(times), len(self.names)), np.float32)
        if not len(times):
            return times, shares
        for part in batches(len(self.names), FARMS_AT_ONCE):
            shares[:, part] = self.potential(times, until, self._every_farm[part])
            meter = self.meters.meter(until, times, self._every_farm[part])
            shares[:, part][quality.frozen(meter, self.step)] = np.nan
        return times, shares

    def potential(
        self, times: Int[np.ndarray, "*time"], until: int, farms: Int[np.ndarray, " farm"] | None = None
    ) -> Float[np.ndarray, "*time farm"]:
        """What the wind allowed, as known by `until`, as shares of the capacity then. By default, at all farms.

        It is NaN where a reading is missing, was set aside, or shows a limit and not the wind.
        """
        return self.meters.potential(until, times, self._every_farm if farms is None else farms)


@dataclass(frozen=True)
class Known:
    """Some farms of a fleet as they were known at each of some origins.

    Times are asked for as offsets: seconds from the origin, negative for the past. The last axis of the offsets is that
    of the origins, so `np.array([[-3600], [0]])` asks each origin for an hour ago and for now.

    Attributes:
        fleet: The whole fleet, including what arrived later.
        origins: In seconds since 1970.
        farms: Positions in the fleet.
        restore: Takes out of the potential what nobody declared, such as a farm that is down.
    """

    fleet: Fleet
    origins: Int[np.ndarray, " origin"]
    farms: Int[np.ndarray, " farm"]
    restore: "Restore | None" = field(default=None, kw_only=True)

    @property
    def names(self) -> list[str]:
        return [self.fleet.names[farm] for farm in self.farms]

    @property
    def capacity(self) -> Float[np.ndarray, " farm"]:
        """In MW."""
        return self.fleet.capacity[self.farms]

    @property
    def step(self) -> int:
        """The fleet's step, in seconds."""
        return self.fleet.step

    @property
    def weather_variables(self) -> dict[str, tuple[str, ...]]:
        """The names of the variables, by their source."""
        return {source: timeline.variables for source, timeline in self.fleet.weather.items()}

    def farms_behind(self, index: int) -> "Known":
        """The farms behind one of `farms`, which is itself unless they are groups."""
        return self.of(np.array([index]))

    def earlier(self, seconds: int) -> "Known":
        """The same farms, as known so many seconds before each origin."""
        return replace(self, origins=self.origins - seconds)

    def at(self, origins: slice | np.ndarray) -> "Known":
        """Only some of the origins, chosen by their positions."""
        return replace(self, origins=self.origins[origins])

    def of(self, farms: np.ndarray) -> "Known":
        """Only some of the farms, chosen by their positions in this view."""
        return replace(self, farms=self.farms[farms])

    def measured(
        self, variables: Sequence[str], offsets: Int[np.ndarray, "*offset #origin"]
    ) -> Float[np.ndarray, "variable *offset origin farm"]:
        """The readings whose intervals end at the offsets, with `power` as the potential. NaN if none had come."""
        if list(variables) == ["power"]:
            return self._potential(offsets)[None]
        values = self.fleet.measurements.at(variables, self.origins, self.origins + offsets, self.farms)
        values[..., ~self.fleet.metered[self.farms]] = np.nan
        if "power" in variables:
            values[variables.index("power")] = self._potential(offsets)
        return values

    def _potential(self, offsets: Int[np.ndarray, "*offset #origin"]) -> Float[np.ndarray, "*offset origin farm"]:
        potential = self.fleet.meters.potential(self.origins, self.origins + offsets, self.farms)
        return self.restore(self, offsets, potential) if self.restore else potential

    def meter(self, offsets: Int[np.ndarray, "*offset #origin"]) -> Float[np.ndarray, "*offset origin farm"]:
        """What the meters showed, as shares of capacity. NaN where that had not arrived, or was set aside."""
        return self.fleet.meters.meter(self.origins, self.origins + offsets, self.farms)

    def weather(
        self, source: str, variables: Sequence[str], offsets: Int[np.ndarray, "*offset #origin"]
    ) -> Float[np.ndarray, "variable *offset origin farm"]:
        """A source's newest weather for the offsets, interpolated between its stamps. NaN where none had arrived."""
        times = self.origins + offsets
        if source not in self.fleet.weather:
            return np.full((len(variables), *times.shape, len(self.farms)), np.nan, np.float32)
        return self.fleet.weather[source].around(variables, self.origins, times, self.farms)

    def hub_wind(self, offsets: Int[np.ndarray, "*offset #origin"]) -> Float[np.ndarray, "*offset origin farm"]:
        """The forecast speed at each farm's hub in m/s, from all sources. NaN where none had arrived."""
        return self.fleet.meters.hub_wind(self.origins, self.origins + offsets, self.farms)

    def plant(self, offsets: Int[np.ndarray, "*offset #origin"]) -> Plant:
        """What had been built and announced for the intervals that end at the offsets."""
        return self.fleet.meters.announced(self.origins, self.origins + offsets, self.farms)

    def latest(self) -> tuple[Float[np.ndarray, "origin farm"], Float[np.ndarray, "origin farm"]]:
        """Each farm's last potential as a share of capacity, however old, and its age in seconds. NaN without one."""

        def read(origins: np.ndarray, farms: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            return self.at(origins).of(farms)._potential(offsets)

        return last_readings(read, self.fleet.measurements.times, self.origins, self.fleet.meters.earliest[self.farms])

    def silence(self) -> Float[np.ndarray, "origin farm"]:
        """The seconds since each farm's last reading, whatever that showed. NaN if it has none."""

        def read(origins: np.ndarray, farms: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            known = self.at(origins).of(farms)
            return self.fleet.meters.given.at(["power"], known.origins, known.origins + offsets, known.farms)[0]

        earliest = self.fleet.meters.earliest[self.farms]
        _, age = last_readings(read, self.fleet.measurements.times, self.origins, earliest)
        return age

    def read_once(self) -> "Known":
        """The same view, for reading many small groups of farms: each look-up is made once, for the whole fleet."""
        return _ReadOnce(self.fleet, self.origins, self.farms, found={}, restore=self.restore)


# Given a view, some offsets and the potential there as declared, it gives the potential that models are to read.
Restore = Callable[[Known, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _ReadOnce(Known):
    """The views that `of` and `at` make from this one share its `found`: every farm's answer to each look-up so far."""

    found: dict[object, np.ndarray]

    def measured(self, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        return self._remembered(("measured", *variables), offsets, lambda whole: whole.measured(variables, offsets))

    def weather(self, source: str, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        question = ("weather", source, *variables)
        return self._remembered(question, offsets, lambda whole: whole.weather(source, variables, offsets))

    def _remembered(
        self, question: tuple[str, ...], offsets: np.ndarray, read: Callable[[Known], np.ndarray]
    ) -> Float[np.ndarray, "*any farm"]:
        key = (question, self.origins.tobytes(), offsets.shape, offsets.tobytes())
        if key not in self.found:
            self.found[key] = read(replace(self.fleet.as_of(self.origins), restore=self.restore))
        return self.found[key].take(self.farms, axis=-1)
