import subprocess
import sys

import pytest
from helpers import RELEASED

from windahead.features.channels import UnitChannels
from windahead.features.clustering.clusters import Clusters
from windahead.features.clustering.components import Components
from windahead.features.windows import Windows
from windahead.models.papers.msin import Msin
from windahead.models.papers.network import Shape

FLEET = RELEASED / "format-1" / "fleet"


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
