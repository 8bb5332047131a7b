"""Plants events in a copy of a real fleet. Each kind is a function of the copy and of an event's place.

Times are seconds since 1970. An event covers the intervals that end after its start, up to its end.
"""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import windahead
from windahead.clock import DAY, HOUR

DECLARED, BAD_FEED, UNDECLARED = "declared", "bad feed", "undeclared"
WEEK = 7 * DAY  # each has one event, so that events stay rare and no forecast meets two
LATEST_START = 2 * DAY  # into its week
NOTICE = 3 * DAY  # of an outage, which so is known to every forecast that is scored on it
USUAL_WEATHER_DELAY = 6 * HOUR
JITTER = 0.003  # of capacity: a farm that is held at a cap still wavers

HUB_HEIGHT_M = 100
SHEAR = 1 / 7  # the usual exponent of wind speed by height
CUT_IN_AND_RATED = (3, 12)  # m/s
SHUTTING_DOWN = (23, 27)  # m/s at which the first turbine stops, and the last
FULL_LOAD = 0.95  # of capacity
STORM_FORECAST_ERROR = 0.08  # the standard deviation of a farm's forecast peak, as a share of the true one
SPEED = re.compile(r"wind_speed(?:_(\d+)m)?")


class Event(NamedTuple):
    start: int
    end: int
    farms: list[int]


class Site:
    """A clean fleet: its tables, and its readings by time and farm."""

    def __init__(self, folder: Path):
        fleet = windahead.load_fleet(folder)
        self.tables = tomllib.loads((folder / "fleet.toml").read_text())
        self.tables["farms"] = pl.read_csv(folder / "farms.csv")
        for name in ("measurements", "weather"):
            if (folder / f"{name}.parquet").exists():
                self.tables[name] = pl.read_parquet(folder / f"{name}.parquet")
        self.names, self.capacity, self.step = fleet.names, fleet.capacity, fleet.step
        self.known_ahead = fleet.config.weather_known_ahead
        stated_delay = fleet.config.stated_delay("weather")
        self.weather_delay = USUAL_WEATHER_DELAY if stated_delay is None else stated_delay
        stamps = fleet.stamps()
        self.times = np.arange(stamps[0], stamps[-1] + WEEK, self.step)  # with room for the last forecasts
        self.power = fleet.actual_mw(self.times)
        rows = self.tables["measurements"]
        ends = rows["time"].dt.epoch("s").to_numpy() + fleet.stamp_to_end
        self.cell_of_row = self.index(ends), self.farm_of_row(rows)

    def index(self, times: np.ndarray | int) -> np.ndarray:
        return (times - self.times[0]) // self.step

    def farm_of_row(self, rows: pl.DataFrame) -> np.ndarray:
        return rows["farm"].cast(pl.Enum(self.names)).to_physical().to_numpy()

    def cells(self, event: Event) -> tuple[slice, list[int]]:
        return slice(self.index(event.start) + 1, self.index(event.end) + 1), event.farms


class Copy:
    """A fleet with planted events.

    Attributes:
        truth: What forecasts are scored against, in MW by time and farm.
        sent: What the feed said instead of that, and NaN elsewhere.
        scale: What declared events multiply the wind's potential by.
        limit: What they cap it at, in MW.
    """

    def __init__(self, site: Site, rng: np.random.Generator):
        self.site, self.rng = site, rng
        self.truth = site.power.copy()
        self.sent = np.full_like(site.power, np.nan)
        self.scale = np.ones_like(site.power)
        self.limit = np.full_like(site.power, np.inf)
        self.curtailed = np.zeros(site.power.shape, bool)
        self.measured_wind = np.zeros_like(site.power)  # the least that the farms' own sensors read
        self.weather = site.tables.get("weather")
        self.is_bad_weather = np.zeros(0 if self.weather is None else len(self.weather), bool)
        self.outages: list[dict] = []
        self.capacities: list[dict] = []
        self.events: list[Event] = []

    def announce(self, event: Event, **amount: float) -> None:
        times = {"start": event.start, "end": event.end, "announced_at": event.start - NOTICE}
        self.outages += [{"farm": self.site.names[farm]} | times | amount for farm in event.farms]

    def capacity(self, event: Event) -> float:
        """That of an event's one farm."""
        return float(self.site.capacity[event.farms[0]])

    def tables(self) -> dict:
        """What `load_fleet` is given."""
        site = self.site
        meter = np.where(np.isnan(self.sent), self.truth, self.sent)
        rows = self._with_power(meter, (meter != site.power) & ~np.isnan(site.power))
        if self.curtailed.any():
            rows = rows.with_columns(curtailed=pl.Series(self.curtailed[site.cell_of_row]))
        if "wind_speed" in rows.columns:
            rows = rows.with_columns(pl.col("wind_speed").clip(pl.Series(self.measured_wind[site.cell_of_row])))
        tables = site.tables | {"measurements": rows}
        if self.weather is not None:
            tables["weather"] = self.weather
        if self.outages:
            tables["outages"] = _with_times(pl.DataFrame(self.outages), "start", "end", "announced_at")
        if self.capacities:
            dated = _with_times(pl.DataFrame(self.capacities), "valid_from")
            tables["farms"] = pl.concat([tables["farms"], dated], how="diagonal_relaxed")
        return tables

    def tables_with_gaps(self) -> dict:
        """The clean fleet without what the events hid or spoiled. It is all that a perfect screen would leave."""
        site = self.site
        is_hidden = ~np.isnan(self.sent) | (site.power > self.limit) | self.curtailed
        tables = site.tables | {"measurements": self._with_power(np.full_like(site.power, np.nan), is_hidden)}
        if self.is_bad_weather.any():
            tables["weather"] = tables["weather"].filter(~self.is_bad_weather)
        return tables

    def _with_power(self, power: np.ndarray, is_changed: np.ndarray) -> pl.DataFrame:
        rows, cells = self.site.tables["measurements"], self.site.cell_of_row
        planted = np.where(is_changed[cells], power[cells], rows["power_mw"].to_numpy())
        return rows.with_columns(power_mw=pl.Series(planted, nan_to_null=True))


def _with_times(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return rows.with_columns(pl.from_epoch(name).dt.replace_time_zone("UTC") for name in columns)


@dataclass(frozen=True)
class Kind:
    """A kind of event.

    Attributes:
        plant: Changes the copy. It may return the event anew, with the span in which forecasts meet it.
        hours: The shortest event and the longest. None is shorter than a step.
        is_foreseen: Whether a forecast from before its start can know of it.
    """

    plant: Callable[[Copy, Event], Event | None]
    group: str
    hours: tuple[float, float]
    whole_fleet: bool = False
    needs_weather: bool = False
    is_foreseen: bool = False


def planted(site: Site, kind: Kind, first: int, last: int, rng: np.random.Generator) -> Copy:
    """A copy with an event in each week from `first` to `last`."""
    copy = Copy(site, rng)
    for week in range(first + int(rng.integers(WEEK // 2)), last - WEEK + 1, WEEK):
        start = int(site.times[site.index(week + DAY + rng.integers(LATEST_START - DAY))])
        steps = max(1, round(rng.uniform(*kind.hours) * HOUR / site.step))
        farms = list(range(len(site.names))) if kind.whole_fleet else [int(rng.integers(len(site.names)))]
        event = Event(start, start + steps * site.step, farms)
        copy.events.append(kind.plant(copy, event) or event)
    return copy


# Declared events


def turbines_out(copy: Copy, event: Event) -> None:
    share = copy.rng.uniform(0.2, 0.8)
    copy.truth[copy.site.cells(event)] *= share
    copy.scale[copy.site.cells(event)] = share
    copy.announce(event, available_mw=share * copy.capacity(event))


def export_limit(copy: Copy, event: Event) -> None:
    _declare_limit(copy, event, copy.rng.uniform(0.15, 0.6) * copy.capacity(event))


def curtailment(copy: Copy, event: Event) -> None:
    _declare_limit(copy, event, 0.0)
    copy.curtailed[copy.site.cells(event)] = True


def _declare_limit(copy: Copy, event: Event, limit_mw: float) -> None:
    cells = copy.site.cells(event)
    copy.truth[cells] = np.minimum(copy.truth[cells], limit_mw)
    copy.limit[cells] = limit_mw
    copy.announce(event, limit_mw=limit_mw)


def dated_capacity(copy: Copy, event: Event) -> None:
    """The new capacity holds until the farm's next one. The event is only the span that is scored."""
    site = copy.site
    factor = copy.rng.uniform(0.6, 2.0)
    from_now = site.cells(event._replace(end=site.times[-1]))
    copy.truth[from_now] = site.power[from_now] * factor
    copy.scale[from_now] = factor
    farm = site.names[event.farms[0]]
    copy.capacities.append({"farm": farm, "capacity_mw": factor * copy.capacity(event), "valid_from": event.start})


# Bad feeds


def spike(copy: Copy, event: Event) -> None:
    copy.sent[copy.site.cells(event)] = copy.rng.uniform(1.1, 1.5) * copy.capacity(event)


def one_value(copy: Copy, event: Event) -> None:
    """Every farm reads the same MW, which even the smallest could produce."""
    copy.sent[copy.site.cells(event)] = copy.rng.uniform(0.02, 1) * copy.site.capacity.min()


def lost_link(copy: Copy, event: Event) -> None:
    copy.sent[copy.site.cells(event)] = 0


def wrong_unit(copy: Copy, event: Event) -> None:
    """In kW, or with the decimal point one place off."""
    cells = copy.site.cells(event)
    copy.sent[cells] = copy.truth[cells] * copy.rng.choice([1000, 10])


def dead_run(copy: Copy, event: Event) -> Event:
    return _spoil_run(copy, event, 0)


def run_in_kmh(copy: Copy, event: Event) -> Event:
    return _spoil_run(copy, event, 3.6)


def _spoil_run(copy: Copy, event: Event, factor: float) -> Event:
    """Multiply the wind speeds of the next run, and give the span in which that is the newest.

    Weather without issue times has no runs. There the event's own hours are spoiled.
    """
    site, weather = copy.site, copy.weather
    if "issued_at" in weather.columns:
        issued = weather["issued_at"].dt.epoch("s")
        bad_run, next_run = issued.filter(issued > event.start).unique().sort()[:2]
        is_bad = (issued == bad_run).to_numpy()
        start, end = (run + site.weather_delay - site.step for run in (bad_run, next_run))
    else:
        times = weather["time"].dt.epoch("s").to_numpy()
        is_bad = (times > event.start) & (times <= event.end)
        start, end = event.start - site.known_ahead, event.end - site.step
    factors = pl.Series(np.where(is_bad, factor, 1), dtype=pl.Float32)
    copy.weather = weather.with_columns(pl.col(name) * factors for name in weather.columns if SPEED.fullmatch(name))
    copy.is_bad_weather |= is_bad
    return event._replace(start=start, end=end)


def renamed_wind(copy: Copy, event: Event) -> None:
    """In the whole table, the highest wind's columns lose their height, or gain one. Events only place the origins."""
    weather = copy.site.tables["weather"]
    heights = [int(found[1] or 0) for name in weather.columns if (found := SPEED.fullmatch(name))]
    old, new = (f"_{max(heights)}m", "") if min(heights) else ("", f"_{HUB_HEIGHT_M}m")
    names = {f"wind_{quantity}{old}": f"wind_{quantity}{new}" for quantity in ("speed", "direction")}
    copy.weather = weather.rename(names, strict=False)


# Undeclared states


def down(copy: Copy, event: Event) -> None:
    copy.truth[copy.site.cells(event)] *= 0


def derated(copy: Copy, event: Event) -> None:
    copy.truth[copy.site.cells(event)] *= copy.rng.uniform(0.4, 0.6)


def held_at_a_cap(copy: Copy, event: Event) -> None:
    cells = copy.site.cells(event)
    shares = copy.rng.uniform(0.15, 0.5) + copy.rng.uniform(-JITTER, JITTER, copy.truth[cells].shape)
    copy.truth[cells] = np.minimum(copy.truth[cells], shares * copy.capacity(event))


def stuck_meter(copy: Copy, event: Event) -> None:
    """It repeats its last reading. Forecasts are scored against the meter, as in a backtest."""
    copy.truth[copy.site.cells(event)] = copy.truth[copy.site.index(event.start), event.farms]


def storm(copy: Copy, event: Event) -> None:
    """The wind at the hub rises and falls as a sine's arch. The weather foresees it, with an error for each farm."""
    site = copy.site
    peak = copy.rng.uniform(28, 38)  # m/s

    def wind_at(times: np.ndarray) -> np.ndarray:
        return peak * np.sin(np.pi * ((times - event.start) / (event.end - event.start)).clip(0, 1))

    cells = site.cells(event)
    wind = wind_at(site.times[cells[0]])[:, None]
    load = FULL_LOAD * np.interp(wind, CUT_IN_AND_RATED, (0, 1)) ** 3
    running = np.interp(wind, SHUTTING_DOWN, (1, 0))
    copy.truth[cells] = np.maximum(copy.truth[cells], load * site.capacity) * running
    copy.measured_wind[cells] = wind

    errors = copy.rng.normal(1, STORM_FORECAST_ERROR, len(site.names))
    foreseen = wind_at(copy.weather["time"].dt.epoch("s").to_numpy()) * errors[site.farm_of_row(copy.weather)]
    for found in filter(None, map(SPEED.fullmatch, copy.weather.columns)):
        at_height = foreseen * (int(found[1] or HUB_HEIGHT_M) / HUB_HEIGHT_M) ** SHEAR
        copy.weather = copy.weather.with_columns(pl.col(found[0]).clip(pl.Series(at_height, dtype=pl.Float32)))


KINDS = {
    "turbines-out": Kind(turbines_out, DECLARED, (4, 72), is_foreseen=True),
    "export-limit": Kind(export_limit, DECLARED, (4, 72), is_foreseen=True),
    "curtailment": Kind(curtailment, DECLARED, (1, 8), whole_fleet=True, is_foreseen=True),
    "dated-capacity": Kind(dated_capacity, DECLARED, (24, 72), is_foreseen=True),
    "spike": Kind(spike, BAD_FEED, (0, 0)),
    "one-value": Kind(one_value, BAD_FEED, (0, 0), whole_fleet=True),
    "lost-link": Kind(lost_link, BAD_FEED, (1, 6), whole_fleet=True),
    "wrong-unit": Kind(wrong_unit, BAD_FEED, (1, 6)),
    "dead-run": Kind(dead_run, BAD_FEED, (6, 24), whole_fleet=True, needs_weather=True),
    "run-in-kmh": Kind(run_in_kmh, BAD_FEED, (6, 24), whole_fleet=True, needs_weather=True),
    "renamed-wind": Kind(renamed_wind, BAD_FEED, (24, 72), whole_fleet=True, needs_weather=True),
    "down": Kind(down, UNDECLARED, (12, 96)),
    "derated": Kind(derated, UNDECLARED, (12, 96)),
    "held-at-a-cap": Kind(held_at_a_cap, UNDECLARED, (12, 96)),
    "stuck-meter": Kind(stuck_meter, UNDECLARED, (12, 96)),
    "storm": Kind(storm, UNDECLARED, (12, 36), whole_fleet=True, needs_weather=True, is_foreseen=True),
}
