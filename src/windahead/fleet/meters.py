"""From the readings as given to the potential: through the screen, and back through the plant.

Every method takes the origins by which its data must have arrived, the stamps that are wanted, and positions in the
fleet. Power is a share of capacity.
"""

from functools import cached_property

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import parallel
from windahead.clock import HOUR
from windahead.fleet import overruling
from windahead.fleet.hub_wind import USUAL_CUT_OUT_SPEED, USUAL_HUB_HEIGHT_M, hub_wind
from windahead.fleet.outages import NEVER, Outages
from windahead.fleet.plant import DatedCapacity, Plant, Shares
from windahead.fleet.screen import LONGEST_FAULT, Screen
from windahead.fleet.timeline import Timeline
from windahead.io.steps import Grid
from windahead.io.tables import capacity_of

Origins = Int[np.ndarray, "*#time"] | int
Times = Int[np.ndarray, "*#time"]
Farms = Int[np.ndarray, " farm"]

_DECLARING = ("available", "limit", "curtailed")  # the variables in which readings report the plant
# m/s. From this far below the stated cut-out, gusts or a forecast's error may reach it. The screen comes before any
# training, so it cannot use the cut-out that the step `storms` learns.
_STORM_MARGIN = 6.0
_CALM_SPEED = 3.5  # m/s; turbines start at about this
_CALM_SHARE = 0.03  # of capacity; a calm explains no reading above this
_STAMPS_AT_ONCE = 256  # most farms have a reading among the first few
_AROUND = np.array([-2, -1, 0, 1, 2]) * HOUR  # a forecast storm may be this early or late


class Meters:
    """A fleet's readings as models, states and warnings read them. `Fleet.meters` has one."""

    def __init__(
        self, farms: pl.DataFrame, grid: Grid, measurements: Timeline, outages: Outages, weather: dict[str, Timeline]
    ):
        self.hub_height_m = farms["hub_height_m"].fill_null(USUAL_HUB_HEIGHT_M).to_numpy().astype(np.float32)
        self.cut_out_speed = farms["cut_out_speed"].fill_null(USUAL_CUT_OUT_SPEED).to_numpy().astype(np.float32)
        self.dated = DatedCapacity.of(farms)
        self._metered = farms["metered"].to_numpy()
        self._capacity = capacity_of(farms)
        self._grid = grid
        self._measurements = measurements
        self._outages = outages
        self._weather = weather
        self.is_reported = any(variable in measurements.variables for variable in _DECLARING)
        self._screened_before: tuple[pl.DataFrame, int] | None = None

    @property
    def declares(self) -> bool:
        """Whether anything is declared at all. If not, the potential is the meter."""
        return bool(self.is_reported or self._outages.rows or self.dated.by_farm)

    def hub_wind(
        self, origins: Int[np.ndarray, "*#time"], times: Times, farms: Farms
    ) -> Float[np.ndarray, "*time farm"]:
        """The forecast speed at each farm's hub, in m/s."""
        return hub_wind(self._weather, origins, times, farms, self.hub_height_m[farms])

    # The screen

    @cached_property
    def given(self) -> Timeline:
        """The possible readings of the metered farms, as the one variable `power`."""
        measurements = self._measurements
        power = measurements.values[measurements.variables.index("power"), None]
        if not self._metered.all():
            power = power.copy()
            rows = measurements.index.rows_in(slice(0, len(measurements.times)))
            power[0, rows.row[~self._metered[rows.farm]]] = np.nan
        return Timeline(measurements.index, ("power",), power)

    @cached_property
    def earliest(self) -> Int[np.ndarray, " farm"]:
        """The position of each farm's first stamp with a reading, and else the number of stamps. It bounds searches."""
        stamps = len(self.given.times)
        earliest = np.full(len(self._metered), stamps)
        for part in parallel.batches(stamps, _STAMPS_AT_ONCE):
            unfound = np.flatnonzero((earliest == stamps) & self._metered)
            if not len(unfound):
                break
            has_reading = ~np.isnan(self.given.at(["power"], NEVER, self.given.times[part], unfound)[0])
            earliest[unfound] = np.where(has_reading.any(0), part.start + has_reading.argmax(0), stamps)
        return earliest

    @cached_property
    def set_aside(self) -> pl.DataFrame:
        """The readings that failed the screen, with their `row`, `time`, `farm`, `arrival` and `kind`."""
        capacity = np.where(self._metered, self._capacity, np.float32("nan"))
        screen = Screen(self._measurements, self._grid, capacity, self.dated, self._excuse)
        if self._screened_before is None:
            return screen.set_aside()
        # A fault that reaches the changed rows began at most a day before, perhaps as the return from another.
        earlier, changed_since = self._screened_before
        anew = screen.set_aside(since=changed_since - 3 * LONGEST_FAULT)
        is_changed = pl.col("time") >= changed_since
        return pl.concat([earlier.filter(~is_changed), anew.filter(is_changed)])

    def go_on_from(self, earlier: "Meters", changed_since: int) -> None:
        """Spare the screen the stamps before `changed_since`, whose rows are those of `earlier`."""
        self._screened_before = (earlier.set_aside, changed_since)

    def _excuse(self, origin: int, stamp: int, farms: Farms) -> Bool[np.ndarray, " farm"]:
        """Whether the farms were declared to be held back, now or a step before, or had a storm or a calm."""
        stamps = np.array([stamp - self._grid.step, stamp])
        available, limit, limited = self._outages.at(origin, stamps, self._grid.step, farms)
        built = self.dated.built(stamps, farms)
        as_announced = Plant(built, np.minimum(available, built), limit, limited)  # the screen comes before overruling
        plant, is_curtailed = self._with_reported(as_announced, origin, stamps, farms)
        is_declared = (is_curtailed | (plant.most < plant.built)).any(0) | (plant.built[0] != plant.built[1])

        forecast = self.hub_wind(np.array(origin), stamp + _AROUND, farms)
        (measured,) = self._measurements.at(["wind_speed"], origin, stamps, farms)
        highest = np.fmax.reduce(np.vstack([forecast, measured]))
        now = np.where(measured[-1] > 0, measured[-1], forecast[len(_AROUND) // 2])
        is_low = self.given.at(["power"], origin, np.array(stamp), farms)[0] < _CALM_SHARE
        is_stormy = highest > self.cut_out_speed[farms] - _STORM_MARGIN
        return is_declared | is_stormy | (is_low & (now < _CALM_SPEED))

    @cached_property
    def _screened(self) -> Timeline:
        if self.set_aside.is_empty():
            return self.given
        power = self.given.values.copy()
        power[0, self.set_aside["row"].to_numpy()] = np.nan
        return Timeline(self.given.index, ("power",), power)

    def meter(self, origins: Origins, times: Times, farms: Farms) -> Shares:
        """What the meters showed, and NaN for what is missing or set aside."""
        return self._screened.at(["power"], origins, times, farms)[0]

    # The plant

    @cached_property
    def overruled(self) -> list[overruling.Overruled]:
        """The announcements that the meter contradicts."""
        return overruling.overruled(self._outages, self._screened, self.dated, self._grid.step)

    @cached_property
    def _believed(self) -> Outages:
        return overruling.amended(self._outages, self.overruled) if self.overruled else self._outages

    @cached_property
    def outgrown(self) -> list[overruling.Overruled]:
        """The dated capacities that the meter contradicts."""
        return overruling.overruled(self.dated.as_outages(), self._screened, DatedCapacity({}), self._grid.step)

    @cached_property
    def _outgrown_spans(self) -> Outages:
        """As stops, so that `Outages.at` tells where an origin doubts a capacity."""
        spans = [
            doubt.announcement._replace(start=doubt.ended, available=0, announced=doubt.since, superseded=doubt.until)
            for doubt in self.outgrown
        ]
        return Outages(tuple(spans))

    def announced(self, origins: Origins, times: Times, farms: Farms, length: int | None = None) -> Plant:
        """The plant by the dated capacities and announcements that the meter has not overruled.

        The intervals are `length` seconds long, or else a step. An overruled capacity gives way to the farm's largest.
        """
        length = length or self._grid.step
        available, limit, limited = self._believed.at(origins, times, length, farms)
        built = self.dated.built(np.broadcast_to(times, available.shape[:-1]), farms)
        if self.outgrown:
            built[self._outgrown_spans.at(origins, times, length, farms).available < 1] = 1
        return Plant(built, np.minimum(available, built), limit, limited)

    def declared(self, origins: Origins, times: Times, farms: Farms) -> tuple[Plant, Bool[np.ndarray, "*time farm"]]:
        """The plant as announced and as the readings report it, and which readings are flagged as curtailed."""
        return self._with_reported(self.announced(origins, times, farms), origins, times, farms)

    def _with_reported(self, plant: Plant, origins: Origins, times: Times, farms: Farms) -> tuple[Plant, np.ndarray]:
        if not self.is_reported:
            return plant, np.zeros(plant.built.shape, bool)
        available, limit, curtailed = self.reported(origins, times, farms)
        return plant.with_reported(available, limit), curtailed > 0

    def reported(self, origins: Origins, times: Times, farms: Farms) -> Float[np.ndarray, "3 *time farm"]:
        """What the readings give as the availability, the limit and the flag `curtailed`. NaN where they give none."""
        reported = self._measurements.at(_DECLARING, origins, times, farms)
        reported[..., ~self._metered[farms]] = np.nan
        return reported.clip(0)

    def potential(self, origins: Origins, times: Times, farms: Farms) -> Shares:
        """What the wind allowed, as a share of the capacity then. NaN where the meter does not tell."""
        meter = self.meter(origins, times, farms)
        if not self.declares:
            return meter
        plant, is_curtailed = self.declared(origins, times, farms)
        return np.where(is_curtailed, np.float32("nan"), plant.potential(meter, has_weather=bool(self._weather)))
