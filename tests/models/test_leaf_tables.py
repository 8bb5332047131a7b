import lightgbm
import numpy as np
import pytest

from windahead.features.examples import Rows
from windahead.models.leaf_tables import LeafTables
from windahead.models.trees import Boosting, Trees


@pytest.mark.parametrize("leaves", [2, 31, 100])
def test_leaf_tables_give_what_lightgbm_does(leaves):
    rng = np.random.default_rng(leaves)
    x = np.c_[rng.integers(0, 70, 9000), rng.normal(size=(9000, 4)).round(1)].astype(np.float32)
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] == 0)
    boosting = Boosting(rounds=20, learning_rate=0.1, leaves=leaves, seed=0)
    text = Trees.fit(Rows(x, y, np.zeros(9000)), boosting).text
    x[:50, 0], x[50:99, 0] = -1, 999  # farms that training never saw
    np.testing.assert_allclose(LeafTables(text)(x), lightgbm.Booster(model_str=text).predict(x), atol=1e-12)

    constant = Trees.fit(Rows(x, np.full(9000, 0.25), np.zeros(9000)), boosting).text
    assert LeafTables(constant)(x[:2]).tolist() == [0.25, 0.25]
