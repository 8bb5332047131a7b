"""The rule for imports that overlap: a later value replaces an earlier one, and an empty cell replaces nothing."""

from collections.abc import Sequence

import polars as pl

# Beside each row while imports are merged:
ORDER = "#order"  # the place of its file among those that stand
SAVED_AT = "#saved_at"  # when that file was saved
_KEYS = ("time", "start", "farm", "turbine", "source", "issued_at", "received_at", "announced_at", "valid_from")


def keys_of(rows: pl.DataFrame) -> list[str]:
    """The columns that say what a row is about."""
    return [name for name in _KEYS if name in rows.columns]


def values_of(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name not in (*_KEYS, "interval") and not name.startswith("#")]


def last_values(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One row for each key, with the last value in each column."""
    return rows.group_by(keys, maintain_order=True).agg(pl.all().drop_nulls().last())


def overlaid(layers: Sequence[pl.DataFrame], keys: Sequence[str] | None = None) -> pl.DataFrame:
    """Layers, each without repeats, as one. Rows with an ORDER go by that, and others by the order of the layers."""
    if len(layers) == 1:
        return layers[0]
    rows = pl.concat(layers, how="diagonal_relaxed")
    rows = rows.sort(ORDER, maintain_order=True) if ORDER in rows.columns else rows
    return last_values(rows, keys_of(rows) if keys is None else keys)
