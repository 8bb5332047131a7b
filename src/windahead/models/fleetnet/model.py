"""The model: an ensemble of networks, blended with boosted trees."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl
from jaxtyping import Float
from pydantic import Field

from windahead.features.examples import Rows, gather_rows
from windahead.features.feature_set import CohortValues, FeatureSet
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import FeatureModel, Fit, Leads, Prediction
from windahead.models.fleetnet.ensemble import Outputs, mean_output
from windahead.models.fleetnet.explanation import effects_of_inputs
from windahead.models.fleetnet.network import Network
from windahead.models.fleetnet.settings import FleetNetSettings
from windahead.models.nn.weights import Weights
from windahead.models.trees import Boosting, Trees

_MOST_COHORTS_THAT_ADD_STEPS = 16  # steps grow as the square root of the cohorts, which take turns
_MOST_TREE_ROWS, _TREE_ROWS_FOR_A_STEP = 250_000, 250  # a short training gets a small forest too
_MOST_TREES, _STEPS_FOR_A_TREE = 200, 4
_TREE_LEARNING_RATE, _TREE_LEAVES = 0.07, 31
_MOST_STAND_INS = 4  # their trees hold out as many folds, and more would leave those too little
# The stand-ins' trees take every third row, and a quarter of the rounds in longer strides, at a tenth of the cost.
_BLIND_ROWS_APART, _BLIND_ROUNDS_APART, _BLIND_LEARNING_RATE = 3, 4, 0.2
_ODDS_MARGIN = 0.02  # of capacity, which keeps the odds finite in a calm and at full power


class FleetNet(FeatureModel):
    """The default: networks shared by all farms that read recent power, neighbours and weather, and give quantiles."""

    settings_type: ClassVar = FleetNetSettings
    starts_warm: ClassVar = True
    needs_no_readings: ClassVar = True

    members: list[Weights] = Field(description="Each network's weights, by name.")
    trees: Trees | None = Field(description="They forecast the power less the faded last reading; null if unused.")
    blend: float = Field(description="The weight of the trees in the mean.")

    @classmethod
    def fit(cls, task: Task, settings: FleetNetSettings) -> Fit:
        return cls._trained(FeatureSet.fit(task, task.own_features), task, settings, earlier=None)

    def refit(self, task: Task, settings: FleetNetSettings) -> Fit:
        """The networks go on from this model's, unless the fleet has since gained or lost a kind of data."""
        features = FeatureSet.fit(task, task.own_features, self.features.cohorts)
        names, earlier_names = ([feature.name for feature in each.in_tables] for each in (features, self.features))
        return self._trained(features, task, settings, self._networks if names == earlier_names else None)

    @classmethod
    def _trained(
        cls, features: FeatureSet, task: Task, settings: FleetNetSettings, earlier: list[Network] | None
    ) -> Fit:
        from windahead.models.fleetnet.training import train_networks  # JAX is slow to import

        cohorts = min(len(features.cohorts.seats), _MOST_COHORTS_THAT_ADD_STEPS)
        steps = round(settings.steps * cohorts**0.5)
        members = [network.weights() for network in train_networks(features, task, settings, steps, earlier)]
        tried = members[:_MOST_STAND_INS]
        trees, blind_trees = _grow_trees(features, task, steps, len(tried)) if settings.blend else (None, None)
        model = cls(features=features, members=members, trees=trees, blend=settings.blend)

        # Stand-in k is a blend as the model is, of network k and of trees, none of which saw fold k. For it to have
        # more networks, those would have to hold out the same fold, which costs the model 0.4% to 2% of RMSE.
        stand_ins = [cls(features=features, members=[one], trees=blind_trees, blend=settings.blend) for one in tried]
        return Fit(model, stand_ins)

    @cached_property
    def _networks(self) -> list[Network]:
        return [Network.from_weights(weights) for weights in self.members]

    def predict(self, known: Known, leads: Leads) -> Prediction:
        outputs = self.features.over_fleet(known, leads, self._blended)
        return Prediction(mean=outputs[..., 0], quantiles=outputs[..., 1:])

    def _blended(self, values: CohortValues) -> Outputs:
        outputs = mean_output(self._networks, values.batch(), values.seating.cohort)
        if self.trees is None:
            return outputs
        mean, knots = np.split(outputs, [1], -1)
        of_trees = self.trees.forecast(values).clip(0, 1)
        blended_mean = mean + self.blend * (of_trees - mean)
        return np.concatenate([blended_mean, _moved_with_mean(knots, mean, blended_mean)], -1)

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        return {"inputs": effects_of_inputs(self._networks, self.features, known)}

    @property
    def follows_recent_errors(self) -> bool:
        return True


def _grow_trees(features: FeatureSet, task: Task, steps: int, held_out_folds: int) -> tuple[Trees, Trees]:
    """The model's trees, and quicker ones for its stand-ins, which see no target of the first folds."""
    rows = gather_rows(features, task, min(_MOST_TREE_ROWS, _TREE_ROWS_FOR_A_STEP * steps), CohortValues.scaled)
    rounds = min(_MOST_TREES, steps // _STEPS_FOR_A_TREE + 1)
    boosting = Boosting(rounds, _TREE_LEARNING_RATE, _TREE_LEAVES, task.seed, random_splits=True)

    blind_rows = np.flatnonzero(rows.folds >= held_out_folds)[::_BLIND_ROWS_APART]
    quicker = boosting._replace(rounds=rounds // _BLIND_ROUNDS_APART + 1, learning_rate=_BLIND_LEARNING_RATE)
    return Trees.fit(rows, boosting), Trees.fit(Rows(*(values[blind_rows] for values in rows)), quicker)


def _moved_with_mean(knots: Float[np.ndarray, "*any knot"], old_mean: np.ndarray, new_mean: np.ndarray) -> np.ndarray:
    """Multiply the odds of each knot as those of the mean were, so that knots move less near zero and capacity."""

    def odds(share: np.ndarray) -> np.ndarray:
        return (share + _ODDS_MARGIN) / (1 + _ODDS_MARGIN - share)

    factor = odds(new_mean) / odds(old_mean)
    return factor * knots / (1 - knots + factor * knots)
