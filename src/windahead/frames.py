"""The tables that the verbs return: Polars frames that can draw themselves.

They are ordinary frames in every other way. Most of Polars' methods, such as `filter`, return a plain frame, which
`ForecastTable(frame)` and the like make drawable again.
"""

from datetime import date, datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import polars as pl

from windahead import charts
from windahead.errors import InputError, bad_argument, some

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_TOTAL = "total"


class ForecastTable(pl.DataFrame):
    """A row for each origin, time, unit and model, with `mean_mw`, quantiles such as `q10`, and `possible_mw`."""

    def plot(  # type: ignore[override]
        self, unit: str | None = None, *, model: str | None = None, origin: str | datetime | date | None = None
    ) -> "Figure":
        """Draw one forecast in MW: its mean, and a band for each pair of quantiles such as q10 and q90.

        Args:
            unit: A farm, a region, a cluster or "total". By default the total if it is there, or else the first unit.
            model: By default, the first in the table.
            origin: By default, the last. Give it like "2026-03-01T12:00"; without a zone, it is in the table's.

        Returns:
            A Plotly figure.
        """
        rows = _rows_of_unit(self, unit)
        rows = charts.rows_with(rows, "model", rows["model"][0] if model is None else model)
        rows = _rows_of_origin(rows, origin)
        return charts.fan(rows, _title("Forecast", rows))


class ScenarioTable(pl.DataFrame):
    """A row for each scenario, time and unit, with `power_mw`."""

    def plot(self, unit: str | None = None) -> "Figure":  # type: ignore[override]
        """Draw up to 100 of one unit's scenarios in MW, and the mean of all.

        Args:
            unit: A farm, a region, a cluster or "total". By default the total if it is there, or else the first unit.

        Returns:
            A Plotly figure.
        """
        rows = _rows_of_origin(_rows_of_unit(self, unit))
        return charts.scenario_paths(rows, _title("Scenarios", rows))


class RampTable(pl.DataFrame):
    """A row for each time and unit, with the probabilities `rise`, `fall`, `rise_by` and `fall_by`."""

    def plot(self, unit: str | None = None) -> "Figure":  # type: ignore[override]
        """Draw the probability, in %, that one unit's rise or fall ends at each time, and that any has by then.

        Args:
            unit: A farm, a region, a cluster or "total". By default the total if it is there, or else the first unit.

        Returns:
            A Plotly figure.
        """
        rows = _rows_of_origin(_rows_of_unit(self, unit))
        return charts.ramp_probabilities(rows, _title("Ramps", rows))


class ScheduleTable(pl.DataFrame):
    """A row for each interval, from `start` to `end`, and unit, with `schedule_mw`, `schedule_mwh` and `mean_mw`."""

    def plot(self, unit: str | None = None) -> "Figure":  # type: ignore[override]
        """Draw one unit's schedule in MW, beside the forecast mean.

        Args:
            unit: By default the total if it is there, or else the first unit.

        Returns:
            A Plotly figure.
        """
        rows = _rows_of_unit(self, unit).sort("start")
        title = f"Schedule of {rows['unit'][0]} for {rows['start'][0]:%Y-%m-%d}"
        return charts.schedule(rows, charts.titled(title, "simulated" in rows.columns))


def _rows_of_unit(table: pl.DataFrame, unit: str | None) -> pl.DataFrame:
    if table.is_empty():
        raise InputError("The table has no rows, so there is nothing to draw.")
    if unit is None:
        unit = _TOTAL if _TOTAL in table["unit"] else table["unit"][0]
    return charts.rows_with(table, "unit", unit)


def _rows_of_origin(table: pl.DataFrame, origin: str | datetime | date | None = None) -> pl.DataFrame:
    """The rows of one origin, by default the last, in order of time."""
    origins = table["origin"].unique().sort(descending=True)
    wanted = origins[0] if origin is None else _instant(origin, origins.dtype)
    rows = table.filter(pl.col("origin").dt.epoch("s") == int(wanted.timestamp()))
    if rows.is_empty():
        latest = some(time.isoformat(" ", "minutes") for time in origins)
        raise bad_argument("origin", origin, f"is not an origin in the table. From the last, they are {latest}.")
    return rows.sort("time", maintain_order=True)


def _instant(origin: str | datetime | date, column_type: pl.DataType) -> datetime:
    """A time without a zone is in that of the column."""
    try:
        time = datetime.fromisoformat(str(origin))
    except ValueError:
        raise bad_argument("origin", origin, "is not a time. Write it like 2026-03-01T12:00.") from None
    if time.tzinfo:
        return time
    zone = getattr(column_type, "time_zone", None) or "UTC"
    return time.replace(tzinfo=ZoneInfo(zone))


def _title(what: str, rows: pl.DataFrame) -> str:
    first = rows.row(0, named=True)
    title = f"{what} of {first['unit']} by {first['model']}, from {first['origin']:%Y-%m-%d %H:%M}"
    return charts.titled(title, "simulated" in rows.columns)
