"""Every built-in model keeps the contract, and the contract catches models that do not."""

import itertools

import numpy as np
import polars as pl
import pytest
from own_models import Blend
from sklearn.ensemble import HistGradientBoostingRegressor

import windahead
from windahead.contract import CHECKS, FLEET_SIZES, Trial
from windahead.models.registry import MODELS, model_class

SMALL = {"steps": 25, "members": 2, "rounds": 30, "rows": 4000, "width": 8, "layers": 1, "weather_ahead": True}
FEW, MANY = FLEET_SIZES
OBJECTS = {"regressor": HistGradientBoostingRegressor(max_iter=10, max_features=0.5), "own": Blend}
ON_FEW = [*MODELS, *OBJECTS, "stan@cluster", "lightgbm@total"]
ON_MANY = ["fleetnet", "fleetnet@cluster", "lightgbm", "stan", "own"]  # one of each way to read other farms


@pytest.fixture(
    scope="module",
    params=[*itertools.product(ON_FEW, [FEW]), *itertools.product(ON_MANY, [MANY])],
    ids=lambda pair: f"{pair[0]}-{pair[1]}",
)
def trial(request):
    name, farms = request.param
    fields = () if name == "own" else model_class(name.partition("@")[0]).settings_type.model_fields
    return Trial(OBJECTS.get(name, name), farms, {key: value for key, value in SMALL.items() if key in fields})


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__.strip("_"))
def test_the_contract_is_kept(trial, check):
    trial.run(check)


def test_only_the_larger_fleet_is_split_into_cohorts():
    cohorts = [len(Trial(Blend, farms).trained.model.features.cohorts.seats) for farms in FLEET_SIZES]
    assert cohorts == [1, 3]


class Unseeded(Blend):
    def fit(self, history):
        self.usual = np.random.default_rng().random()


class ByPosition(Blend):
    def predict(self, snapshot):
        return np.linspace(0, 1, snapshot.future.height)


class Forgetful(Blend):
    def __getstate__(self):
        return vars(self) | {"usual": getattr(self, "usual", 0) / 2}


class Counting(Blend):
    def predict(self, snapshot):
        self.usual *= 0.99
        return super().predict(snapshot)


class KnownFarmsOnly(Blend):
    def fit(self, history):
        self.by_farm = dict(history.past.group_by("farm").agg(pl.col("power").mean()).sort("farm").rows())

    def predict(self, snapshot):
        return np.array([self.by_farm[farm] for farm in snapshot.future["farm"]])


class NeedsReadings(Blend):
    def predict(self, snapshot):
        means = snapshot.past.group_by("farm").agg(mean=pl.col("power").mean())
        return snapshot.future.select("farm", "time").join(means, on="farm")


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (Unseeded, "The same seed and the same past"),
        (ByPosition, "Farms are matched by name"),
        (Forgetful, "saved and loaded"),
        (Counting, "A backtest gives the forecast"),
        (KnownFarmsOnly, "training never saw is. KnownFarmsOnly.predict failed with KeyError: 'new'"),
        (NeedsReadings, "for months. NeedsReadings.predict returned no mean for sim-1"),
    ],
)
def test_a_model_that_breaks_the_contract_is_told_how(model, complaint):
    with pytest.raises(windahead.ModelError, match=complaint):
        windahead.check_model(model, farms=[FEW])
