import numpy as np
import pytest

import windahead
from windahead.models.base import all_leads
from windahead.models.quantiles import MEDIAN


@pytest.mark.parametrize("level", ["cluster", "total"])
def test_fleetnet_on_groups_keeps_its_quantiles_and_its_bias_correction(simulated, level):
    model = windahead.train(simulated, "3h", model=f"fleetnet@{level}", settings={"steps": 25, "members": 2})
    assert model.spread is None
    assert "bias" in model.step_table["step"]

    fleet = windahead.load_fleet(simulated)
    known = fleet.as_of(fleet.stamps()[-200::20])
    of_farms = model.model.predict(known, all_leads(3)).quantiles
    of_group = model.model.inner.predict(model.model._groups(known), all_leads(3)).quantiles[:, :, 0]
    summed = np.einsum("lofk,f->lok", of_farms, fleet.capacity / fleet.capacity.sum())
    np.testing.assert_allclose(summed[..., MEDIAN], of_group[..., MEDIAN], atol=0.02)
    assert (summed[..., -1] - summed[..., 0] > of_group[..., -1] - of_group[..., 0] - 0.02).all()
