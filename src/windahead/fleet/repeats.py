"""What to tell the user about rows that arrived together for one time and farm."""

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead.errors import InputError
from windahead.io.plausibility import Remark
from windahead.io.tables import FARM, Table


def clash_error(table: Table, earlier: int, later: int, column: str, farms: list[str], advice: str) -> InputError:
    """For two such rows that differ in `column`. The later one is taken to be at fault."""
    values = table.rows[column]
    farm = farms[table.rows[FARM][earlier]]
    problem = (
        f"'{values[later]:g}' differs from '{values[earlier]:g}' in {table.place(earlier)}, though both are for "
        f"'{farm}' at the same time. {advice}"
    )
    return table.error(later, column, problem, values[later])


def duplicate_remarks(table: Table, arrivals: Int[np.ndarray, " row"], farms: list[str]) -> list[Remark]:
    """For such rows that agree: a remark on each farm that has any."""
    keys = table.rows.select(FARM, "time").with_columns(arrival=arrivals)
    repeated = keys.with_row_index().filter(~pl.struct(keys.columns).is_first_distinct())
    by_farm = repeated.group_by(FARM, maintain_order=True).agg(pl.len(), pl.first("index"))
    return [
        Remark("duplicates", farms[farm], count, f"{count:,} rows repeat others, first {table.place(first)}.")
        for farm, count, first in by_farm.rows()
    ]
