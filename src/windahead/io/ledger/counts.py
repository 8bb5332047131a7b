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
    before, after = merged.before, merged.after
    if table == OUTAGES.name:  # an outage counts once, however often it is announced
        before, after = (
            None if rows is None else rows.unique(["farm", "start"], keep="last") for rows in (before, after)
        )
    if after is None:
        return Counts(removed=0 if before is None else before.height)

    keys = [key for key in keys_of(after) if key not in ("received_at", "announced_at")]
    removed = 0
    if before is not None:
        before = before.with_columns(
            pl.lit(None, after.schema[key]).alias(key) for key in keys if key not in before.columns
        )
        removed = before.join(after, on=keys, how="anti", nulls_equal=True).height
    if table == MEASUREMENTS.name and (own := own_final_readings(draft)) is not None:
        before = own if before is None else overlaid([own, before], keys)
    if before is None:
        return Counts(added=after.height if ORDER not in after.columns else int((after[ORDER] >= first_order).sum()))

    shared = [name for name in values_of(after) if name in before.columns]
    held = before.select(*keys, *shared, is_held=True).unique(keys, keep="last")
    both = after.join(held, on=keys, how="left", suffix="#before", nulls_equal=True)
    is_new = pl.col("is_held").is_null()
    differs = [
        differ(name, f"{name}#before").fill_null(pl.col(name).is_null() != pl.col(f"{name}#before").is_null())
        for name in shared
    ]
    is_changed = ~is_new & pl.any_horizontal(False, *differs)
    is_ours = pl.col(ORDER) >= first_order if ORDER in after.columns else pl.col("start").is_in(read["start"].implode())
    added, changed, unchanged = both.select(
        added=is_new.sum(), changed=is_changed.sum(), unchanged=(is_ours & ~is_new & ~is_changed).sum()
    ).row(0)
    return Counts(added, changed, unchanged, removed)
