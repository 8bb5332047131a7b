"""Figures and summaries of results, for notebooks. Plotly is slow to import, so that waits for the first figure.

Traces and layouts are written as Plotly's plain dictionaries. Users' names are always shown as text, never as markup.
"""

import html
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead.errors import bad_argument, choices

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Trace = dict[str, object]

# For each score that can be drawn, the title of its axis, and the factor from the table's values to the axis's.
SCORE_AXES = {
    "rmse": ("RMSE (% of capacity)", 100),
    "mae": ("MAE (% of capacity)", 100),
    "bias": ("Actual less forecast (% of capacity)", 100),
    "correlation": ("Correlation", 1),
    "r2": ("R²", 1),
    "qualified_rate": ("Errors that qualify (%)", 100),
    "max_positive_error": ("Largest error (% of capacity)", 100),
    "max_negative_error": ("Smallest error (% of capacity)", 100),
    "extreme_share": ("Errors that are extreme (%)", 100),
    "pinball": ("Pinball loss (% of capacity)", 100),
    "coverage80": ("Outcomes from q10 to q90 (%)", 100),
    "skill": ("Skill against persistence (%)", 100),
}

# The colours of the report.
_BLUE = "#0b6fb8"
_ORANGE = "#d9730d"
_INK = "#1b2733"
_PALETTE = [_BLUE, _ORANGE, "#2a9160", "#b0468c", "#7a5cc6", "#a08a00", "#c43d3d", "#12a0b0"]

_FAN_OPACITY = 0.55  # where all bands overlap, however many there are
_MOST_BANDS_IN_LEGEND = 6
_MOST_MARKERS = 24  # a line with more points has no markers
_MOST_PATHS = 100  # more scenarios than this would be slow to draw, and show no more
_MOST_HTML_ROWS = 25

# In pixels, for a figure that has a row for each farm or claim.
_MARGINS_HEIGHT = 180
_ROW_HEIGHT = 30
_LEAST_HEIGHT = 340
_MOST_HEIGHT = 900


def titled(title: str, simulated: bool) -> str:
    """A title that says so if the data is simulated."""
    return f"Simulated data: {title}" if simulated else title


def rows_with(table: pl.DataFrame, column: str, name: str) -> pl.DataFrame:
    """The rows of one unit or model. If there are none, an InputError offers the names in `column`."""
    rows = table.filter(pl.col(column) == name)
    if rows.is_empty():
        names = table[column].unique(maintain_order=True)
        raise bad_argument(column, name, f"is not in the table. {choices(name, names)}")
    return rows


def html_summary(title: str, notes: Sequence[str], table: pl.DataFrame) -> str:
    """A result's `_repr_html_`: its title, some sentences and the first rows of its main table, all escaped."""
    table = table.drop("simulated", strict=False)
    lines = [f"<p><b>{html.escape(title)}</b><br>{html.escape(' '.join(notes))}</p>", "<table>"]
    lines.append(_html_row("th", table.columns))
    lines += [_html_row("td", row) for row in table.head(_MOST_HTML_ROWS).rows()]
    lines.append("</table>")
    if table.height > _MOST_HTML_ROWS:
        lines.append(f"<p>and {table.height - _MOST_HTML_ROWS:,} more rows</p>")
    return "\n".join(lines)


def _html_row(tag: str, values: Sequence[object]) -> str:
    entries = []
    for value in values:
        if isinstance(value, float):
            value = f"{value:.4f}"
        text = "" if value is None else str(value)
        entries.append(f"<{tag}>{html.escape(text)}</{tag}>")
    return f"<tr>{''.join(entries)}</tr>"


def fan(rows: pl.DataFrame, title: str) -> "Figure":
    """One unit's forecast from one origin: a band for each pair of quantiles, such as q10 and q90, and the mean.

    `rows` has `time`, `mean_mw` and any quantiles. One that has no partner, such as the median, is a dotted line.
    """
    times = _wall_clock(rows["time"])
    names = [name for name in rows.columns if re.fullmatch(r"q\d+(\.\d+)?", name) and rows[name].count()]
    names.sort(key=lambda name: float(name.removeprefix("q")))
    pairs = _quantile_pairs(names)

    traces: list[Trace] = []
    for low, high in pairs:
        opacity = 1 - (1 - _FAN_OPACITY) ** (1 / len(pairs))
        band = _band(f"{low} to {high}", times, rows[low].to_list(), rows[high].to_list(), opacity)
        traces.append(band | {"showlegend": len(pairs) <= _MOST_BANDS_IN_LEGEND or low == names[0]})
    for name in names:
        if not any(name in pair for pair in pairs):
            traces.append(_line(name, times, rows[name], color=_BLUE, dash="dot"))
    traces.append(_line("mean", times, rows["mean_mw"], color=_INK))
    return _figure(traces, title, _time_axis(rows["time"]), _from_zero("Power (MW)"))


def _quantile_pairs(names: list[str]) -> list[tuple[str, str]]:
    """Those of the columns, which are in rising order, whose percents add up to 100. The widest pair is first."""
    pairs = []
    for low in names:
        percent = float(low.removeprefix("q"))
        high = f"q{100 - percent:g}"
        if percent < 50 and high in names:
            pairs.append((low, high))
    return pairs


def scenario_paths(rows: pl.DataFrame, title: str) -> "Figure":
    """One unit's first scenarios, and the mean of all. `rows` has `time`, `scenario` and `power_mw`."""
    paths = rows.partition_by("scenario")
    drawn = paths[:_MOST_PATHS]
    name = f"{len(drawn)} of {len(paths):,} scenarios"
    traces = []
    for number, path in enumerate(drawn):
        line = _line(name, _wall_clock(path["time"]), path["power_mw"], color=_BLUE, width=1)
        mode = "lines" if path.height > 1 else "markers"
        in_one_group = {"legendgroup": "scenarios", "showlegend": number == 0, "hoverinfo": "skip"}
        traces.append(line | in_one_group | {"mode": mode, "opacity": 0.3})
    mean = rows.group_by("time").agg(pl.col("power_mw").mean()).sort("time")
    traces.append(_line("mean", _wall_clock(mean["time"]), mean["power_mw"], color=_INK))
    return _figure(traces, title, _time_axis(rows["time"]), _from_zero("Power (MW)"))


def ramp_probabilities(rows: pl.DataFrame, title: str) -> "Figure":
    """One unit's ramps. `rows` has `time`, `rise`, `fall`, `rise_by` and `fall_by`."""
    times = _wall_clock(rows["time"])
    traces = []
    for direction, color in {"rise": _BLUE, "fall": _ORANGE}.items():
        traces.append(_line(f"{direction} ending then", times, 100 * rows[direction], color=color))
        traces.append(_line(f"{direction} by then", times, 100 * rows[f"{direction}_by"], color=color, dash="dot"))
    return _figure(traces, title, _time_axis(rows["time"]), _from_zero("Probability (%)"))


def schedule(rows: pl.DataFrame, title: str) -> "Figure":
    """One unit's schedule beside its mean, as steps. `rows` has `start`, `end`, `schedule_mw` and `mean_mw`."""
    edges = _wall_clock(pl.concat([rows["start"], rows["end"].tail(1)]))
    traces = []
    for name, color in {"schedule": _BLUE, "mean": _ORANGE}.items():
        power = rows[f"{name}_mw"]
        held_to_the_end = pl.concat([power, power.tail(1)])
        traces.append(_line(name, edges, held_to_the_end, color=color, shape="hv") | {"mode": "lines"})
    return _figure(traces, title, _time_axis(rows["start"]), _from_zero("Power (MW)"))


def warning_spans(rows: pl.DataFrame, title: str) -> "Figure":
    """A bar from `start` to `end` for each warning, in a line for each `unit` and a colour for each `kind`."""
    traces = []
    for (kind,), own in rows.partition_by("kind", as_dict=True).items():
        spans = zip(_wall_clock(own["start"]), _wall_clock(own["end"]), strict=True)
        times = [time for start, end in spans for time in (start, end, None)]  # None lifts the pen
        units = pl.Series([_as_text(unit) for unit in own["unit"] for _ in range(3)])
        traces.append(_line(kind, times, units, width=10) | {"mode": "lines", "opacity": 0.7})
    height = _height(rows["unit"].n_unique())
    return _figure(traces, title, _time_axis(rows["start"]), _top_down("Unit"), height=height, hovermode="closest")


def features(rows: pl.DataFrame, labels: dict[str, str], title: str) -> "Figure":
    """One farm's features from one origin, over `time`. `labels` has the name to show for each column."""
    times = _wall_clock(rows["time"])
    traces = [_line(label, times, rows[column]) for column, label in labels.items()]
    return _figure(traces, title, _time_axis(rows["time"]), {"title": "Value"})


def clusters(farms: pl.DataFrame, x: str, y: str, title: str) -> "Figure":
    """Two statistics of each farm, in a colour for each cluster. `farms` also has `farm` and `cluster`."""
    traces = []
    for (cluster,), own in farms.sort("cluster").partition_by("cluster", as_dict=True).items():
        points = _points(_as_text(cluster), own[x].to_list(), own[y].to_list(), size=10)
        traces.append(points | {"hovertext": [_as_text(farm) for farm in own["farm"]]})
    return _figure(traces, title, {"title": x}, {"title": y}, hovermode="closest")


def reliability(probabilities: np.ndarray, lines: dict[str, np.ndarray], title: str) -> "Figure":
    """The share of outcomes below the quantile of each probability, in some named lines."""
    percents = (100 * probabilities).tolist()
    traces = [_line("true quantiles", [0, 100], pl.Series([0, 100]), color=_INK, dash="dot") | {"mode": "lines"}]
    traces += [_line(name, percents, pl.Series(100 * below)) for name, below in lines.items()]
    return _figure(traces, title, {"title": "Quantile (%)"}, _from_zero("Outcomes below it (%)"))


def score_by_lead(rows: pl.DataFrame, score: str, title: str) -> "Figure":
    """One of `SCORE_AXES` for one unit, with a line for each model. `rows` has `model`, `lead_minutes` and `score`."""
    axis_title, factor = SCORE_AXES[score]
    traces = []
    for (model,), own in rows.partition_by("model", as_dict=True).items():
        hours = (own["lead_minutes"] / 60).to_list()
        traces.append(_line(model, hours, factor * own[score]))
    return _figure(traces, title, {"title": "Lead (hours)"}, _from_zero(axis_title))


def trials(rows: pl.DataFrame, score: str, title: str) -> "Figure":
    """A search's scores in the order of its trials. `rows` has `trial`, `score` and a column for each setting."""
    rows = rows.sort("trial")
    numbers = rows["trial"].to_list()
    percent = 100 * rows[score]
    settings = []
    for row in rows.drop("trial", score).to_dicts():
        settings.append(_as_text(", ".join(f"{key}={value}" for key, value in row.items())))
    traces = [
        _line("best so far", numbers, percent.cum_min(), color=_ORANGE, shape="hv") | {"mode": "lines"},
        _points("trial", numbers, percent.to_list(), color=_BLUE, size=9) | {"hovertext": settings},
    ]
    whole_numbers = {"title": "Trial", "dtick": 1 + len(numbers) // _MOST_MARKERS}
    return _figure(traces, title, whole_numbers, {"title": f"{score} (% of capacity)"})


def measured_power(times: pl.Series, power_mw: Float[np.ndarray, " time"], capacity_mw: float, title: str) -> "Figure":
    """Readings over time, with a break at each NaN, below a line for the capacity."""
    wall_clock = _wall_clock(times)
    measured = _line("measured", wall_clock, pl.Series(power_mw, nan_to_null=True), color=_BLUE, width=1)
    ends = [wall_clock[0], wall_clock[-1]]
    capacity = _line("capacity", ends, pl.Series([capacity_mw] * 2), color=_INK, dash="dot") | {"mode": "lines"}
    return _figure([measured, capacity], title, _time_axis(times), _from_zero("Power (MW)"))


def data_coverage(farms: list[str], times: pl.Series, shares: Float[np.ndarray, "farm time"], title: str) -> "Figure":
    """For each farm and each span that begins at one of `times`, the share of its steps that have a reading."""
    heatmap: Trace = {
        "type": "heatmap",
        "x": _wall_clock(times),
        "y": [_as_text(farm) for farm in farms],
        "z": (100 * shares).tolist(),
        "zmin": 0,
        "zmax": 100,
        "colorscale": [[0, "white"], [1, _BLUE]],
        "colorbar": {"title": "Steps with<br>a reading (%)"},
    }
    return _figure([heatmap], title, _time_axis(times), _top_down("Farm"), height=_height(len(farms)))


def power_curve(points: pl.DataFrame, wind: str, title: str) -> "Figure":
    """A farm's readings against its `wind`. `points` has `speed` in m/s, `share` of capacity, and `flagged`."""
    traces = []
    for name, flagged, color in (("trusted", False, _BLUE), ("flagged", True, _ORANGE)):
        own = points.filter(flagged=flagged)
        percent = 100 * own["share"]
        traces.append(_points(name, own["speed"].to_list(), percent.to_list(), color=color, size=4, opacity=0.6))
    speed_axis = _from_zero(f"{wind.capitalize()} speed (m/s)")
    return _figure(traces, title, speed_axis, _from_zero("Power (% of capacity)"), hovermode="closest")


def claims(rows: pl.DataFrame, title: str) -> "Figure":
    """Our figures beside a paper's. `rows` has `claim`, `verdict`, and the shares `paper`, `ours`, `low` and `high`."""
    percent = rows.select(pl.col("paper", "ours", "low", "high") * 100)
    labels = [_as_text(f"{claim} ({verdict})") for claim, verdict in rows.select("claim", "verdict").rows()]
    interval = {
        "array": (percent["high"] - percent["ours"]).to_list(),
        "arrayminus": (percent["ours"] - percent["low"]).to_list(),
    }
    ours = _points("ours, with 95% interval", percent["ours"].to_list(), labels, color=_BLUE, size=9)
    paper = _points("paper", percent["paper"].to_list(), labels, color=_ORANGE, size=9, symbol="diamond")
    traces = [ours | {"error_x": interval}, paper]
    x_axis: dict[str, object] = {"title": "Gain (% of the rival's RMSE), or error (% of capacity)"}
    return _figure(traces, title, x_axis, _top_down("Claim"), height=_height(rows.height), hovermode="y unified")


def _figure(
    traces: list[Trace], title: str, x_axis: dict[str, object], y_axis: dict[str, object], **more: object
) -> "Figure":
    from plotly.graph_objects import Figure

    layout = {
        "title": _as_text(title),
        "template": "plotly_white",
        "colorway": _PALETTE,
        "hovermode": "x unified",
        "showlegend": True,
        "xaxis": x_axis,
        "yaxis": {"hoverformat": ".2f"} | y_axis,
    }
    return Figure(traces, layout | more)


def _line(name: str, x: Sequence[object], y: pl.Series, **style: object) -> Trace:
    mode = "lines+markers" if len(x) <= _MOST_MARKERS else "lines"
    return {"type": "scatter", "name": _as_text(name), "x": x, "y": y.to_list(), "mode": mode, "line": style}


def _points(name: str, x: Sequence[object], y: Sequence[object], **style: object) -> Trace:
    return {"type": "scatter", "name": name, "x": x, "y": y, "mode": "markers", "marker": style}


def _band(name: str, x: list[object], low: list[float], high: list[float], opacity: float) -> Trace:
    """A shaded outline, along `low` and back along `high`. At a single time it has no width, so it is a thick line."""
    color = f"rgba(11, 111, 184, {opacity:.3f})"
    return {
        "type": "scatter",
        "name": name,
        "x": x + x[::-1],
        "y": low + high[::-1],
        "mode": "lines",
        "line": {"width": 0 if len(x) > 1 else 20, "color": color},
        "fill": "toself",
        "fillcolor": color,
        "hoverinfo": "skip",
    }


def _from_zero(title: str) -> dict[str, object]:
    return {"title": title, "rangemode": "tozero"}


def _top_down(title: str) -> dict[str, object]:
    return {"title": title, "type": "category", "autorange": "reversed"}


def _time_axis(times: pl.Series) -> dict[str, object]:
    zone = getattr(times.dtype, "time_zone", None)
    return {"title": f"Time ({zone})" if zone else "Time"}


def _wall_clock(times: pl.Series) -> list[object]:
    """Times as the fleet's clocks show them, since Plotly knows no zones."""
    return times.dt.replace_time_zone(None).to_list()


def _height(rows: int) -> int:
    return int(np.clip(_MARGINS_HEIGHT + _ROW_HEIGHT * rows, _LEAST_HEIGHT, _MOST_HEIGHT))


def _as_text(text: str) -> str:
    """Plotly reads tags in labels."""
    return html.escape(text, quote=False)
