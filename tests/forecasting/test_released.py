"""Files that users stored with a release open, and give the same numbers. Never rewrite what is in released/."""

import shutil

import polars as pl
import pytest
from helpers import RELEASED, assert_same
from running import archived, in_process

import windahead


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.windahead")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_model_gives_the_same_numbers(path):
    fleet = windahead.load_fleet(path.parent / "fleet")
    then = pl.read_parquet(path.parent / "forecasts.parquet").filter(model=path.stem)
    assert_same(windahead.forecast(path, fleet), then, fleet.farms, within=1e-4)


def test_a_services_folder_opens_with_its_readings_forecasts_and_models(tmp_path):
    folder = shutil.copytree(RELEASED / "format-1" / "fleet", tmp_path / "fleet")
    shutil.copytree(RELEASED / "service-1", folder, dirs_exist_ok=True)
    first, last = archived(folder).filter(unit="total").partition_by("origin")
    with in_process(folder, RELEASED / "format-1" / "power-curve.windahead", wall_clock=False) as client:
        for then, query in ((first, {"at": first["origin"][0].isoformat()}), (last, {})):
            rows = client.get("forecast", params=query | {"unit": "total"}).json()["rows"]
            assert [row["q50"] for row in rows] == pytest.approx(then["q50"].to_list())
        assert client.get("scores", params={"unit": "total"}).json()["rows"][0]["n"] == 1
        assert len(client.get("models").json()[0]["events"]) == 1
