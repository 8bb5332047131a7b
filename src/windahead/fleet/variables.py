"""From a table's columns to the variables that models read, and back."""

import numpy as np
from jaxtyping import Float

from windahead.io.tables import FARM, Table


def as_variables(
    table: Table, column: str, screened: Float[np.ndarray, " row"], capacity: Float[np.ndarray, " farm"]
) -> dict[str, Float[np.ndarray, " row"]]:
    """The variables of a timeline that one column gives.

    Args:
        table: The rows as they were given.
        column: The column's name.
        screened: Its values, with the impossible ones as gaps.
        capacity: The farms' capacities in MW.
    """
    farm = table.rows[FARM].to_numpy()
    if column == "power_mw":
        return {"power_mw": table.rows[column].to_numpy(), "power": (screened / capacity[farm]).clip(0, 1)}
    if column in ("available_mw", "limit_mw"):
        return {column.removesuffix("_mw"): screened / capacity[farm]}
    if column.startswith("wind_direction"):
        angle = np.radians(screened % 360)
        return {f"{column}_sin": np.sin(angle), f"{column}_cos": np.cos(angle)}
    return {column: screened}


def column_behind(variable: str, table: Table) -> str:
    """The column of `table` that a variable was made from."""
    direction = variable.removesuffix("_sin").removesuffix("_cos")
    return next(name for name in (variable, f"{variable}_mw", direction) if name in table.rows.columns)
