"""How many origins are forecast at once."""

from windahead import parallel
from windahead.arrays import ceil_div

ROWS_AT_ONCE = 30_000  # (lead, origin, farm); few enough for the arrays to stay in the processor's cache
_MOST_FARMS = 64  # a larger fleet is read a cohort at a time, so it counts as this many


def batches_of_origins(origins: int, leads: int, farms: int) -> list[slice]:
    """Batches of equal size, and an even number of them, so that two cores finish together."""
    largest = max(ROWS_AT_ONCE // (leads * min(farms, _MOST_FARMS)), 1)
    count = max(ceil_div(origins, largest), 1)
    if count > 1:
        count += count % 2
    return parallel.batches(origins, ceil_div(origins, count))
