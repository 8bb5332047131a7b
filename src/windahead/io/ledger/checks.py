"""Before anything is stored: are the new readings likely to be right, beside the farm's capacity and history?"""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import some, typed
from windahead.io.exports.questions import options_named
from windahead.io.ledger import turbines
from windahead.io.plausibility import SENTINELS, possible, refuse_impossible_amounts, screen
from windahead.io.schema import MOST_SHARE, PLAUSIBLE_SHARE
from windahead.io.tables import FARM, Table, name_key

Span = tuple[int, int] | None  # the first and last time, if there are readings

# Of capacity. Readings that never pass it would fit if they were 1,000 times as large.
_TINY = PLAUSIBLE_SHARE[1] / 1000
_FEWEST_READINGS = 6  # from which anything is concluded
_SAMPLED_ROWS = 200_000  # which the slower checks look at
_FAR_ABOVE = 0.1  # of capacity: more than a controller overshoots a limit by
_MOST_LISTED = 8  # known turbines, in a message

# Roughness is 1 for readings in random order.
_SMOOTH_BELOW = 0.45
_SCRAMBLED_ABOVE = 0.85
_FEWEST_FOR_ROUGHNESS = 48  # readings
_WITHOUT_SPIKES = (0.02, 0.98)  # the quantiles that readings are clipped to

# An import rewrites a history if it changes more than this fraction of it, or more than this long.
_MUCH_OF_A_HISTORY = 0.3
_LONG_REWRITE = 30 * clock.DAY
_NOTICEABLE = 0.01  # of a reading's size, at least of a hundredth of the capacity. Less is a meter's rounding.

# Jumps between readings are in powers of ten.
_THOUSANDFOLD = (2.7, 3.3)
_LARGE_JUMP = 1.3
_MOSTLY = 0.6  # of the large jumps, which must be thousandfold
_FEWEST_ON_A_SIDE = 3  # readings, both above and below the jumps
_LEAST_ON_A_SIDE = 0.1  # of all readings

_SUM_WITHIN = 0.015  # a total differs from its turbines' sum by the losses in the cables
_NEARLY_ALWAYS = 0.9  # of the times, at which a total must equal that sum
_TINY_TURBINE = 0.005  # of the usual turbine's size. No farm mixes such sizes.


def refuse_impossible(table: Table, capacity: np.ndarray, notices: list[str]) -> None:
    """A column that is impossible as a whole is refused. Single values are only named."""
    for name in table.variables:
        if name != "interval":
            _, faults, remarks = screen(table, name, np.zeros(table.rows.height, np.int8), capacity)
            if faults and _is_one_turbines_sensor(table, name):
                notices.append(f"{faults[0].message} Such values are left out of the farm's mean.")
            elif faults:
                advice = f"{options_named('unit')} converts, and {typed('capacity')} sets a farm's capacity."
                message = f"{faults[0].message} {advice.capitalize()}"
                if name in MOST_SHARE:
                    message += f" To leave the column unread, give {typed('column', f'{name}=none')}."
                raise replace(faults[0], message=message).error()
            notices += [f"{remark.detail} Models take such values as gaps." for remark in remarks]


def refuse_impossible_outages(table: Table, capacity: np.ndarray) -> None:
    """What is left of a farm, or lost from it, cannot be far more than it has."""
    refuse_impossible_amounts(table, capacity)
    for name in filter(table.rows.columns.__contains__, ("unavailable_mw", "withheld_mw")):
        lost_mw = table.rows[name]
        farm_mw = capacity[table.rows[FARM].to_numpy()]
        too_much = (lost_mw > MOST_SHARE["available_mw"] * farm_mw).arg_true()
        if len(too_much):
            index = too_much[0]
            problem = f"'{lost_mw[index]:g}' MW is far above the capacity, {farm_mw[index]:g} MW."
            raise table.error(index, name, f"{problem} Check {options_named('unit')}.", lost_mw[index])


def unheeded_amount(new: pl.DataFrame, capacities: dict[str, float]) -> str | None:
    """Why a column of readings may not be the limit or the availability: the power mostly lies far above it."""
    margin = _FAR_ABOVE * pl.col("farm").replace_strict(capacities, default=None, return_dtype=pl.Float64)
    for name in filter(new.columns.__contains__, MOST_SHARE):
        windy = new.filter(pl.col("power_mw") > margin, pl.col(name).is_not_null())
        above = windy.filter(pl.col("power_mw") > pl.col(name) + margin)
        if above.height >= max(_FEWEST_READINGS, windy.height / 2):
            power_mw, amount_mw = above.select("power_mw", name).row(0)
            return (
                f"{above.height:,} readings lie far above their {name}, the first with {power_mw:g} MW against "
                f"{amount_mw:g}. Check {options_named('unit')}. If the column means something else, such as the power "
                f"that was lost, give {typed('column', f'{name}=none')}."
            )
    return None


def _is_one_turbines_sensor(table: Table, name: str) -> bool:
    """Whether a column of wind or air is sound for most turbines, so that its unit is right."""
    if "turbine" not in table.rows.columns or name == "power_mw":
        return False
    return 2 * table.rows.select(possible(name).count()).item() >= table.rows[name].count()


def doubtful_values(new: pl.DataFrame, history: pl.DataFrame | None, capacities: dict[str, float]) -> str | None:
    """Why farms' new readings look wrong, if they do. Both frames have `time`, `farm` and `power_mw`."""
    sample = new.head(_SAMPLED_ROWS).filter(~pl.col("power_mw").is_in(list(map(float, SENTINELS)))).sort("time")
    return _in_the_future(new) or _too_small(new, capacities) or _of_two_units(sample) or _scrambled(sample, history)


def _in_the_future(new: pl.DataFrame) -> str | None:
    latest = new.select(pl.max("time")).item()
    if latest is None or latest <= clock.now() + clock.DAY:
        return None
    return f"the readings run until {clock.show(latest)}, in the future. Check the column and the order of the dates."


def _too_small(new: pl.DataFrame, capacities: dict[str, float]) -> str | None:
    power = pl.col("power_mw")
    sizes = new.group_by("farm", maintain_order=True).agg(
        peak=power.max(), positive=(power > 0).sum(), count=power.count()
    )
    for farm, peak, positive, count in sizes.rows():
        if positive >= max(_FEWEST_READINGS, count / 2) and peak < _TINY * capacities[farm]:
            return (
                f"the highest reading of '{farm}' is {peak:.3g} MW, and its capacity {capacities[farm]:g} MW. They may "
                f"be a thousand times too small: check {options_named('unit', 'decimal', 'capacity')}."
            )
    return None


def _of_two_units(sample: pl.DataFrame) -> str | None:
    jumping = sample.group_by("farm", maintain_order=True).agg(jumps=_jumps_by_thousands()).filter("jumps")
    if jumping.is_empty():
        return None
    return (
        f"the readings of '{jumping['farm'][0]}' jump by a factor of a thousand. "
        f"Check {options_named('decimal')}, and whether the unit changes."
    )


def _scrambled(sample: pl.DataFrame, history: pl.DataFrame | None) -> str | None:
    if history is None:
        return None
    before = history.tail(_SAMPLED_ROWS).sort("time").group_by("farm").agg(before=_roughness())
    both = sample.group_by("farm").agg(now=_roughness()).join(before, on="farm")
    scrambled = both.filter(pl.col("before") < _SMOOTH_BELOW, pl.col("now") > _SCRAMBLED_ABOVE).sort("farm")
    if scrambled.is_empty():
        return None
    return (
        f"the readings of '{scrambled['farm'][0]}' jump about as if in random order, unlike its history. Check "
        "the column, and that values and times were sorted together."
    )


def _jumps_by_thousands() -> pl.Expr:
    """Whether large jumps between readings are mostly by about a thousand, with many readings on either side.

    Wind starting from a calm gives jumps of every size, and a spike has only one reading on its side.
    """
    size = pl.col("power_mw").filter(pl.col("power_mw") > 0).log10()
    jump = size.diff().abs()
    is_thousandfold = jump.is_between(*_THOUSANDFOLD)
    middle = (size + size.shift()).filter(is_thousandfold).median() / 2
    smaller_side = pl.min_horizontal((size < middle).sum(), (size > middle).sum())
    is_the_rule = is_thousandfold.sum() > _MOSTLY * (jump > _LARGE_JUMP).sum()
    has_two_sides = smaller_side >= pl.max_horizontal(_FEWEST_ON_A_SIDE, _LEAST_ON_A_SIDE * size.len())
    return is_the_rule & has_two_sides


def _roughness() -> pl.Expr:
    """The mean change between readings, over what it would be in random order. For wind it is far below 1."""
    power = pl.col("power_mw").drop_nulls()
    power = power.clip(*map(power.quantile, _WITHOUT_SPIKES))
    if_shuffled = (power - power.shuffle(seed=0)).abs().mean()
    return pl.when(power.len() >= _FEWEST_FOR_ROUGHNESS, if_shuffled > 0).then(power.diff().abs().mean() / if_shuffled)


def rewritten_history(new: pl.DataFrame, held: pl.DataFrame, capacities: dict[str, float], step: int) -> str | None:
    """Why it looks as if new readings were not the farm's at all, if they give much of what is `held` other values."""
    series = [name for name in ("farm", "turbine") if name in new.columns]
    power = pl.col("power_mw")
    was = pl.col("was")
    held = held.select("time", *series, was=power).drop_nulls("was")
    both = new.select("time", *series, power).join(held, on=["time", *series])
    floor = _NOTICEABLE * pl.col("farm").replace_strict(capacities, default=0.0, return_dtype=pl.Float64)
    changed = both.filter((power - was).abs() > _NOTICEABLE * pl.max_horizontal(was.abs(), floor)).sort("time")
    counts = changed.group_by(series, maintain_order=True).agg(pl.first("time", "power_mw", "was"), changed=pl.len())
    for row in counts.join(held.group_by(series).len(), on=series, maintain_order="left").iter_rows(named=True):
        is_much = row["changed"] > _MUCH_OF_A_HISTORY * row["len"] or row["changed"] * step > _LONG_REWRITE
        if is_much and row["changed"] >= _FEWEST_READINGS:
            whose = " of ".join(f"'{row[name]}'" for name in reversed(series))
            return (
                f"this would change {row['changed']:,} of the {row['len']:,} readings of {whose}, the first from "
                f"{row['was']:g} to {row['power_mw']:g} MW at {clock.show(row['time'])}. "
                f"Check {options_named('farm', 'unit', 'timezone')}."
            )
    return None


def doubtful_turbines(
    farm: str, new: pl.DataFrame, names: list[str], known: dict[str, Span], is_listed: bool
) -> str | None:
    """Why some of the turbines `names` may not be turbines of their own.

    `known` are the farm's turbines so far, with the span of their files, and `is_listed` says that a table gave them.
    """
    added = [name for name in names if name not in known]
    for name in added:
        twin = next((other for other in [*known, *names] if other != name and _is_variant(name, other)), None)
        if twin:
            return (
                f"'{name}' would be one more turbine of '{farm}', beside '{twin}'. If it is that one, import it alone "
                f"with {typed('turbine', twin)}."
            )
    strangers = [name for name in added if is_listed or _pattern(name) not in map(_pattern, known)]
    if known and strangers:
        return (
            f"'{farm}' has the turbines {some(known, _MOST_LISTED)}, and {some(strangers)} would be added to them. "
            f"If this is another name for one of them, give {typed('turbine', 'NAME')}, or use the names as before."
        )
    pair = _never_together(new, added, known)
    if pair:
        return (
            f"'{pair[0]}' and '{pair[1]}' would be two turbines of '{farm}', but never report at the same time. If "
            "they are one, give its files the same name apart from a date, or import each with "
            f"{typed('turbine', 'NAME')}."
        )
    total = _sum_of_the_others(new, added)
    if total:
        return (
            f"'{total}' is the sum of the other turbines of '{farm}', and would count twice. Leave it out with "
            f"{options_named('power', 'where', last='or')}."
        )
    unnumbered = [name for name in added if not re.search(r"\d", name)]
    if not known and unnumbered and 2 * len(unnumbered) < len(added):
        return (
            f"{some(unnumbered)} is named unlike the other turbines of '{farm}'. If it is none, choose the columns "
            f"with {options_named('power')}."
        )
    return None


def _never_together(rows: pl.DataFrame, added: list[str], known: dict[str, Span]) -> tuple[str, str] | None:
    """A new turbine, and one whose readings all lie before or after its own. Each would be scaled up for."""
    by_turbine = rows.group_by("turbine").agg(first=pl.min("time"), last=pl.max("time"))
    spans = {name: (first, last) for name, first, last in by_turbine.rows()}
    for name in filter(spans.__contains__, added):
        first, last = spans[name]
        for other in dict.fromkeys([*known, *added]):
            edges = [*(known.get(other) or ()), *spans.get(other, ())]
            if edges and (max(edges) < first or min(edges) > last):
                return name, other
    return None


def _pattern(name: str) -> str:
    """T01 and T12 have one pattern, so the second is likely just the next turbine."""
    return re.sub(r"\d+", "#", name_key(name))


def _is_variant(name: str, other: str) -> bool:
    """As T03_corrected and T3 are of T03."""

    def pieces(text: str) -> list[str]:
        return [piece.lstrip("0") for piece in re.findall(r"\d+|[^\W\d_]+", name_key(text))]

    own = pieces(name)
    others = pieces(other)
    if own[: len(others)] != others:
        return False
    rest = own[len(others) :]
    is_word = bool(rest) and not rest[0].isdecimal() and (len(rest[0]) > 1 or rest[0] == "v")  # T1a is its own turbine
    return not rest or is_word


def _sum_of_the_others(rows: pl.DataFrame, candidates: list[str]) -> str | None:
    power = pl.col("power_mw")
    rows = rows.head(_SAMPLED_ROWS).drop_nulls("power_mw").filter(power > 0)
    is_half_of_all = (2 * power / power.sum() - 1).abs() < _SUM_WITHIN
    has_two_others = pl.len() > 2
    rows = rows.with_columns(is_sum=is_half_of_all.over("time") & has_two_others.over("time"))
    found = rows.group_by("turbine").agg(how_often=pl.mean("is_sum"), distinct=power.n_unique())
    found = found.filter(
        pl.col("how_often") > _NEARLY_ALWAYS,
        pl.col("distinct") >= _FEWEST_READINGS,
        pl.col("turbine").is_in(candidates),
    )
    return found["turbine"][0] if found.height else None


def doubtful_sizes(farm: str, rows: pl.DataFrame, capacity: float) -> str | None:
    """Whether a farm's turbines together give far more than its capacity, or one a thousandth of the others."""
    peaks = turbines.peaks(rows)
    tiny = peaks.filter(pl.col("size") < _TINY_TURBINE * pl.max("size"), pl.col("readings") >= _FEWEST_READINGS)
    if tiny.height:
        return f"the readings of the turbine '{tiny['turbine'][0]}' may be a thousand times too small. Check its unit."
    total = peaks["peak"].sum()
    if total > PLAUSIBLE_SHARE[1] * capacity:
        return (
            f"the turbines of '{farm}' reach {total:.3g} MW together, and its capacity is {capacity:g} MW. Check "
            f"{options_named('capacity', 'unit')}."
        )
    return None
