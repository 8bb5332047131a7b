"""Files that users stored with a release open, and give the same numbers. Never rewrite what is in released/."""

from pathlib import Path

import polars as pl
import pytest
from helpers import assert_same

import windahead

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.windahead")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_model_gives_the_same_numbers(path):
    fleet = windahead.load_fleet(path.parent / "fleet")
    then = pl.read_parquet(path.parent / "forecasts.parquet").filter(model=path.stem)
    assert_same(windahead.forecast(path, fleet), then, fleet.farms, within=1e-4)
