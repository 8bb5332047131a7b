"""The model: its settings, its blend, and its explanation."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from pydantic import Field

from windahead import parallel
from windahead.features.examples import Inputs
from windahead.features.features import LEAD_BANDS, Features, Reader
from windahead.features.tabular import from_rows, training_rows
from windahead.fleet.fleet import Known
from windahead.fleet.task import FOLDS, Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings
from windahead.models.fleetnet.network import ROWS, Backend, Network
from windahead.models.nn.weights import Weights
from windahead.models.trees import Trees


class FleetNetSettings(Settings):
    presets: ClassVar = {"fast": {"steps": 600, "blend": 0}}
    search: ClassVar = {"steps": [500, 1400, 3000], "weight_decay": [0.3, 0.7, 1.5, 3, 6], "noise": [0.1, 0.3, 0.6]}

    members: int = Field(4, ge=1, le=FOLDS, description="networks in the ensemble")
    steps: int = Field(1400, ge=1, le=10**6, description="training steps for each network")
    width: int = Field(48, ge=2, le=1024, description="units in each layer")
    learning_rate: float = Field(4e-3, gt=0, le=0.1, description="at its peak")
    weight_decay: float = Field(1.5, ge=0, le=10, description="as in AdamW, for nine months of history")
    blend: float = Field(0.3, ge=0, le=1, description="the weight of boosted trees in the mean")
    noise: float = Field(0.3, ge=0, le=10, description="added to the inputs in training")


class FleetNet(FittedModel):
    """The default: networks shared by all farms that read recent power, neighbours and weather, and give quantiles."""

    settings_type: ClassVar = FleetNetSettings
    bias_correction: ClassVar = 0.7
    starts_warm: ClassVar = True

    inputs: Inputs
    sizes: list[int]
    members: list[Weights]
    trees: Trees | None = None
    blend: float = 0.0

    @classmethod
    def fit(cls, task: Task, settings: FleetNetSettings, earlier: "FleetNet | None" = None) -> Fit:
        from windahead.models.fleetnet.training import train_members

        inputs = Inputs(reader=Reader.fit(task), cohorts=earlier.inputs.cohorts) if earlier else Inputs.fit(task)
        steps = round(settings.steps * min(len(inputs.cohorts.seats), 16) ** 0.5)
        sizes, members = train_members(inputs, task, settings, steps, earlier)
        blind = [cls(inputs=inputs, sizes=sizes, members=[member]) for member in members]
        trees = None
        if settings.blend:
            options = {"learning_rate": 0.07, "num_leaves": 31, "extra_trees": True, "seed": task.seed}
            rows = training_rows(inputs, task, min(250_000, 250 * steps))
            trees = Trees.fit(rows, min(200, steps // 4 + 1), options)
        return Fit(cls(inputs=inputs, sizes=sizes, members=members, trees=trees, blend=settings.blend), blind)

    def refit(self, task: Task, settings: FleetNetSettings) -> Fit:
        return self.fit(task, settings, self)

    @cached_property
    def _networks(self) -> list[Network]:
        return [Network.saved(weights) for weights in self.members]

    def _networks_on(self, x: Features, cohort: int) -> Float[np.ndarray, "origin seat lead output"]:
        def on_batch(part: slice) -> np.ndarray:
            batch, familiar = Features(*(values[part] for values in x)), np.array([cohort >= 0])
            return np.mean([net(batch, cohort, familiar, Backend()) for net in self._networks], 0)

        batches = parallel.batches(len(x.last), ROWS // (x.ahead.shape[1] * x.ahead.shape[2]))
        return np.concatenate([on_batch(part).transpose(3, 0, 2, 1) for part in batches])

    def _blend(self, x: Features, cohort: int) -> Float[np.ndarray, "origin seat lead output"]:
        """The trees move the mean, and the quantiles with it, but by less near zero and near capacity."""
        output = self._networks_on(x, cohort).clip(0, 1)
        if not self.trees:
            return output
        mean = output[..., :1]
        target = mean + self.blend * (from_rows(self.trees, self.inputs, x, cohort).clip(0, 1) - mean)
        odds = (target + 0.02) * (1.02 - mean) / ((mean + 0.02) * (1.02 - target))
        return np.concatenate([target, (odds * output / (1 - output + odds * output))[..., 1:]], -1)

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        output = self.inputs.apply(known, leads, self._blend)
        return Prediction(output[..., 0], output[..., 1:])

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """`inputs`: how far the networks' mean moves, as a share of capacity, when each kind of input is taken away."""
        leads = np.unique(np.geomspace(1, self.inputs.reader.horizon, 12).round().astype(int))[:, None]

        def mean(model: Any = self._networks_on, **hidden: bool) -> np.ndarray:
            return self.inputs.apply(known, leads, model, **hidden)[..., 0].clip(0, 1)

        def at_no_hour(x: Features, cohort: int) -> np.ndarray:
            column = np.arange(x.when.shape[-1])
            return self._networks_on(x._replace(when=x.when * ((column < LEAD_BANDS) | (column == column[-1]))), cohort)

        alone = [{k: v * ("neighbours" not in k) for k, v in member.items()} for member in self.members]
        without = {"measurements": mean(no_measurements=True), "time of day": mean(at_no_hour)}
        without |= {"weather": mean(no_weather=True)} if self.inputs.reader.curves else {}
        if len(known.farms) > 1:
            without["single neighbours"] = mean(
                FleetNet(inputs=self.inputs, sizes=self.sizes, members=alone)._networks_on
            )
        full, minutes = mean(), leads[:, 0] * known.step // 60
        effects = {name: np.abs(values - full).mean((1, 2)) for name, values in without.items()}
        table = pl.DataFrame({"unit": "all farms", "lead_minutes": minutes, **effects})
        return {"inputs": table.unpivot(index=["unit", "lead_minutes"], variable_name="input", value_name="effect")}
