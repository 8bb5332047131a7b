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
def test_a_saved_model_gives_the_same_numbers(path, tmp_path):
    """Those of release 0.2.0, but for its rules for outages and for growth, which the plant and its states replace."""
    folder = shutil.copytree(path.parent / "fleet", tmp_path / "fleet", ignore=shutil.ignore_patterns("outages.csv"))
    fleet = windahead.load_fleet(folder)
    then = pl.read_parquet(path.parent / "forecasts-without-outages.parquet").filter(model=path.stem)
    assert_same(windahead.forecast(path, fleet), then, fleet.farms, within=1e-4)


def test_a_saved_model_is_scaled_by_an_outage_that_it_used_to_be_capped_by():
    folder = RELEASED / "format-1-cohorts"
    fleet = windahead.load_fleet(folder / "fleet")
    halved = fleet.names[21]
    then = pl.read_parquet(folder / "forecasts.parquet").filter(model="climatology")
    now = windahead.forecast(folder / "climatology.windahead", fleet)
    assert now.filter(unit=halved)["mean_mw"].to_numpy() == pytest.approx(then.filter(unit=halved)["possible_mw"] / 2)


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
