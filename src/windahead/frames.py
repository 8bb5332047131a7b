"""The tables that the verbs return: Polars frames that can draw themselves.

They are ordinary frames in every other way. `filter` keeps their kind, but most of Polars' other methods return a plain
frame, which `ForecastTable(frame)` and the like make drawable again.
"""

from collections.abc import Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from windahead import charts
from windahead.errors import InputError, bad_argument, choices, some

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

MEANINGS = {"feature": pl.String, "unit": pl.String, "about": pl.String}  # the columns of a list of features
_TIME = pl.Datetime("us", "UTC")
_NOTICES = pl.Schema({"kind": pl.String(), "unit": pl.String(), "start": _TIME, "end": _TIME, "sentence": pl.String()})
_TOTAL = "total"
_MOST_WARNINGS_DRAWN = 30
_USUAL_FEATURES = ("last_power", "curve_power")


class _Table(pl.DataFrame):
    def filter(self, *predicates: Any, **constraints: Any) -> Self:
        """The rows that match, which can still draw themselves."""
        rows = type(self)(super().filter(*predicates, **constraints))
        vars(rows).update({name: value for name, value in vars(self).items() if name in ("meanings", "notices")})
        return rows


class NoticedTable(_Table):
    """A result that has notices. Its columns `notice_kinds` and `notices` put them on the rows that they concern.

    Attributes:
        notices: A row for each notice and unit, with `kind`, `unit`, `start`, `end` and `sentence`.
    """

    notices = pl.DataFrame(schema=_NOTICES)


class ForecastTable(NoticedTable):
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


class ScenarioTable(NoticedTable):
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


class RampTable(NoticedTable):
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


class ScheduleTable(NoticedTable):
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


class WarningTable(NoticedTable):
    """A row for each warning, with its `kind`, `unit`, `start`, `end`, `chance`, `at_stake_mw` and `sentence`."""

    def plot(self) -> "Figure":  # type: ignore[override]
        """Draw the first 30 warnings, each as a bar over its span, in a colour for each kind.

        Returns:
            A Plotly figure.
        """
        return charts.warning_spans(
            self.head(_MOST_WARNINGS_DRAWN), charts.titled("Warnings", "simulated" in self.columns)
        )


class FeatureTable(_Table):
    """A row for each origin, farm and time, with a column for each named feature.

    Attributes:
        meanings: A row for each feature, with its name as `feature`, its `unit`, and a sentence `about` it.
    """

    meanings = pl.DataFrame(schema=MEANINGS)

    def plot(  # type: ignore[override]
        self, *features: str, farm: str | None = None, origin: str | datetime | date | None = None
    ) -> "Figure":
        """Draw some of one farm's features over the leads of one origin.

        Args:
            features: Their names. By default the last reading and, with weather, the power that the wind would give.
            farm: By default, the first in the table.
            origin: By default, the last. Give it like "2026-03-01T12:00"; without a zone, it is in the table's.

        Returns:
            A Plotly figure.
        """
        names = np.ravel(features).tolist() or [name for name in _USUAL_FEATURES if name in self.columns]
        _check_columns(self, "features", names)
        rows = charts.rows_with(self, "farm", self["farm"][0] if farm is None else farm)
        rows = _rows_of_origin(rows, origin)
        units = dict(self.meanings.select("feature", "unit").rows())
        labels = {name: f"{name} ({units[name]})" if name in units else name for name in names}
        title = f"Features of {rows['farm'][0]}, from {rows['origin'][0]:%Y-%m-%d %H:%M}"
        return charts.features(rows, labels, charts.titled(title, "simulated" in self.columns))


class ClusterTable(_Table):
    """A row for each farm, with its `cluster`, its memberships and its fluctuation statistics."""

    def plot(self, x: str = "power_mean", y: str = "power_variance") -> "Figure":  # type: ignore[override]
        """Draw the farms by two of their statistics, in a colour for each cluster.

        Args:
            x: The column along the bottom.
            y: The column up the side.

        Returns:
            A Plotly figure.
        """
        _check_columns(self, "x", [x])
        _check_columns(self, "y", [y])
        return charts.clusters(self, x, y, charts.titled("Clusters", "simulated" in self.columns))


def _check_columns(table: pl.DataFrame, argument: str, names: Sequence[str]) -> None:
    numeric = [name for name, dtype in table.schema.items() if dtype.is_numeric()]
    for name in names:
        if name not in numeric:
            raise bad_argument(argument, name, f"is not a column of numbers in the table. {choices(name, numeric)}")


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
