import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import windahead
from windahead.features.channels import UnitChannels
from windahead.features.clustering.clusters import Clusters
from windahead.features.clustering.components import Components
from windahead.features.windows import Windows
from windahead.models.papers.msin import Msin
from windahead.models.papers.network import Shape

RELEASED = Path(__file__).parents[2] / "released"
FLEET = RELEASED / "format-1" / "fleet"


@pytest.mark.parametrize("name", ["lstm", "bilstm", "lstm-autoencoder", "tcn", "dnn"])
def test_a_rival_saved_by_0_2_0_gives_its_numbers(name):
    """Each was trained on the total, and dnn with kernel components. The folder format-1 holds stan and msin."""
    then = pl.read_parquet(RELEASED / "papers-1" / "forecasts.parquet").filter(model=name).drop("model")
    now = windahead.forecast(RELEASED / "papers-1" / f"{name}.windahead", FLEET)
    assert_frame_equal(now.select(then.columns), then, abs_tol=1e-3)


@pytest.mark.parametrize("record", [Msin, Shape, Windows, UnitChannels, Components, Clusters])
def test_every_saved_field_is_described(record):
    assert [name for name, field in record.model_fields.items() if not field.description] == []


@pytest.mark.parametrize(("name", "needed"), [("stan@cluster", ["jax"]), ("fleetnet", []), ("power-curve", [])])
def test_a_cold_forecast_imports_only_the_libraries_that_its_model_needs(name, needed):
    code = (
        "import sys, windahead; windahead.forecast(*sys.argv[1:]);"
        "print(*{'jax', 'lightgbm', 'sklearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, RELEASED / "format-1" / f"{name}.windahead", FLEET]
    assert subprocess.check_output(command, text=True).split() == needed
