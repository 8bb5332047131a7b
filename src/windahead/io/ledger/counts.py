"""How many rows an import added, changed and left alone."""

from dataclasses import dataclass

import polars as pl

from windahead.io.ledger.draft import Draft
from windahead.io.ledger.merge import Merged, differ, own_final_readings
from windahead.io.ledger.overlay import ORDER, keys_of, overlaid, values_of
from windahead.io.schema import MEASUREMENTS, OUTAGES


@dataclass(frozen=True)
class Counts:
    """Rows of the fleet's table, on its step and for whole farms. `removed` went with a replaced import."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0


def count_changes(draft: Draft, table: str, merged: Merged | None, read: pl.DataFrame, first_order: int) -> Counts:
    """`first_order` is the ORDER of the import's first file. A table that is not merged counts as it was `read`."""
    if merged is None:
        return Counts(added=read.height)
    before = merged.before
    after = merged.after
    if table == OUTAGES.name:  # an outage counts once, however often it is announced
        before = _last_announcements(before)
        after = _last_announcements(after)
    if after is None:
        return Counts(removed=0 if before is None else before.height)

    keys = [key for key in keys_of(after) if key not in ("received_at", "announced_at")]
    removed = 0
    if before is not None:
        before = before.with_columns(
            pl.lit(None, after.schema[key]).alias(key) for key in keys if key not in before.columns
        )
        removed = before.join(after, on=keys, how="anti", nulls_equal=True).height
    own = own_final_readings(draft) if table == MEASUREMENTS.name else None
    if own is not None:
        before = own if before is None else overlaid([own, before], keys)
    if before is None:
        ours = after.filter(pl.col(ORDER) >= first_order) if ORDER in after.columns else after
        return Counts(added=ours.height)

    shared = [name for name in values_of(after) if name in before.columns]
    held = before.select(*keys, *shared, is_held=True).unique(keys, keep="last")
    both = after.join(held, on=keys, how="left", suffix="#before", nulls_equal=True)
    is_new = pl.col("is_held").is_null()
    differs = [_has_changed(name, f"{name}#before") for name in shared]
    is_changed = ~is_new & pl.any_horizontal(False, *differs)
    is_ours = pl.col(ORDER) >= first_order if ORDER in after.columns else pl.col("start").is_in(read["start"].implode())
    added, changed, unchanged = both.select(
        added=is_new.sum(), changed=is_changed.sum(), unchanged=(is_ours & ~is_new & ~is_changed).sum()
    ).row(0)
    return Counts(added, changed, unchanged, removed)


def _last_announcements(outages: pl.DataFrame | None) -> pl.DataFrame | None:
    return None if outages is None else outages.unique(["farm", "start"], keep="last")


def _has_changed(now: str, before: str) -> pl.Expr:
    """Whether two columns differ by more than rounding, or only one of them has a gap."""
    only_one_is_empty = pl.col(now).is_null() != pl.col(before).is_null()
    return differ(now, before).fill_null(only_one_is_empty)
