"""Notices as tables: a table of their own, and two columns on the rows of a result that they concern."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from windahead import clock
from windahead.notice import Notice, sentences
from windahead.products.units import TOTAL, Units

NoticesByOrigin = Mapping[int, Sequence[Notice]]  # an origin without any may be left out

_FIELDS = pl.Schema(
    {"kind": pl.String(), "farms": pl.List(pl.String), "start": pl.Int64(), "end": pl.Int64(), "sentence": pl.String()}
)


def notice_table(notices: Sequence[Notice], zone: str) -> pl.DataFrame:
    """A row for each notice and each farm that it names: `kind`, `unit`, `start`, `end` and `sentence`.

    The unit of a notice about the whole fleet is the total.
    """
    return _by_unit(_fields(notices)).with_columns(clock.as_datetime(pl.col("start", "end"), zone))


def merged_table(notices: NoticesByOrigin, origins: Int[np.ndarray, " origin"], zone: str) -> pl.DataFrame:
    """A row for each kind, unit and unbroken run of `origins` that had such a notice.

    Returns:
        The columns of `notice_table`, with what was said at the run's last origin, and then `first_origin`,
        `last_origin` and the count of `origins`. Where the notices have no start or no end, the run gives it.
    """
    origin_of_each = np.array([origin for origin, given in notices.items() for _ in given], np.int64)
    rows = _fields([notice for given in notices.values() for notice in given])
    rows = rows.with_columns(origin=origin_of_each, place=np.searchsorted(origins, origin_of_each))
    rows = _by_unit(rows).sort("kind", "unit", "place", maintain_order=True)

    origin = pl.col("origin")
    follows_a_gap = pl.col("place").diff().fill_null(0) > 1
    said_last = pl.col("sentence").filter(origin == origin.max()).unique(maintain_order=True)
    runs = rows.group_by("kind", "unit", run=follows_a_gap.cum_sum()).agg(
        start=pl.col("start").fill_null(origin).min(),
        end=pl.col("end").fill_null(pl.max_horizontal(origin, "start")).max(),
        sentence=said_last.str.join(" "),
        first_origin=origin.min(),
        last_origin=origin.max(),
        origins=origin.n_unique(),
    )
    in_order = runs.drop("run").sort("first_origin", "kind", "unit")
    return in_order.with_columns(clock.as_datetime(pl.col("start", "end", "first_origin", "last_origin"), zone))


def _fields(notices: Sequence[Notice]) -> pl.DataFrame:
    return pl.DataFrame({name: [getattr(notice, name) for notice in notices] for name in _FIELDS}, _FIELDS)


def _by_unit(fields: pl.DataFrame) -> pl.DataFrame:
    units = pl.when(pl.col("farms").list.len() > 0).then("farms").otherwise(pl.lit([TOTAL]))
    return fields.with_columns(farms=units).explode("farms").rename({"farms": "unit"})


def notice_columns(
    notices: NoticesByOrigin, units: Units, origins: Int[np.ndarray, " origin"], edges: Int[np.ndarray, "origin edge"]
) -> pl.DataFrame:
    """The two columns for a result that has a row for each origin, interval and unit, in that order.

    A notice concerns its farms and every group that has one of them. Sentences are long, so they are not repeated.

    Args:
        notices: Those of each origin.
        units: The result's units.
        origins: In seconds since 1970.
        edges: The start of each origin's first interval, and then the end of each interval.

    Returns:
        `notice_kinds`, with the kinds that concern each row, and `notices`, with the sentences that concern each unit,
        on its first row from each origin. Spaces part the kinds and the sentences, and other cells are empty text.
    """
    kinds = sorted({notice.kind for given in notices.values() for notice in given})
    shape = (len(origins), edges.shape[1] - 1, len(units.names))
    kind_bits = np.zeros(shape, np.int64)  # a bit for each of `kinds`
    text_numbers = np.zeros(shape, np.uint32)
    texts = {"": 0}
    farm_positions = {name: position for position, name in enumerate(units.names)}
    for place, origin in enumerate(origins.tolist()):
        if not (given := notices.get(origin)):
            continue
        of_units = _units_concerned(given, units, farm_positions)
        for notice, concerned in zip(given, of_units, strict=True):
            rows = np.ix_(_intervals_concerned(notice, origin, edges[place]), concerned)
            kind_bits[place][rows] |= 1 << kinds.index(notice.kind)
        text_numbers[place, 0] = [texts.setdefault(text, len(texts)) for text in _text_of_each_unit(given, of_units)]

    bits = pl.Series(kind_bits.ravel())
    spelled = {
        value: " ".join(kind for bit, kind in enumerate(kinds) if value >> bit & 1) for value in bits.unique().to_list()
    }
    return pl.DataFrame(
        {
            "notice_kinds": bits.replace_strict(spelled, return_dtype=pl.String),
            "notices": pl.Series(list(texts)).gather(text_numbers.ravel()),
        }
    )


def _units_concerned(
    notices: Sequence[Notice], units: Units, farm_positions: Mapping[str, int]
) -> Bool[np.ndarray, "notice unit"]:
    of_farms = np.zeros((len(notices), len(units.farm_capacity)), bool)
    for named, notice in zip(of_farms, notices, strict=True):
        named[[farm_positions[farm] for farm in notice.farms if farm in farm_positions]] = True
    concerned = units.summed(of_farms) > 0
    concerned[[not notice.farms for notice in notices]] = True
    concerned[:, -1] = True  # the total, even for a farm that has left the fleet
    return concerned


def _intervals_concerned(notice: Notice, origin: int, edges: Int[np.ndarray, " edge"]) -> Bool[np.ndarray, " edge-1"]:
    starts = edges[:-1]
    ends = edges[1:]
    if notice.start is None or notice.start <= origin:
        return np.ones(len(ends), bool)
    return (ends > notice.start) & (starts < (notice.end or np.inf))


def _text_of_each_unit(notices: Sequence[Notice], concerned: Bool[np.ndarray, "notice unit"]) -> list[str]:
    """Most units share their notices, so each set of them is put into words once."""
    by_set: dict[bytes, str] = {}
    texts = []
    for of_unit in concerned.T:
        key = of_unit.tobytes()
        if key not in by_set:
            by_set[key] = " ".join(sentences(compress(notices, of_unit.tolist())))
        texts.append(by_set[key])
    return texts
