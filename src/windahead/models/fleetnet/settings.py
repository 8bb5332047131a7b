"""The default model's settings."""

from typing import ClassVar

from pydantic import Field

from windahead.fleet.task import FOLDS
from windahead.models.base import Settings


class FleetNetSettings(Settings):
    presets: ClassVar = {"fast": {"steps": 600, "blend": 0}}
    search: ClassVar = {"steps": [500, 1400, 3000], "weight_decay": [0.3, 0.7, 1.5, 3, 6], "noise": [0.1, 0.3, 0.6]}

    members: int = Field(4, ge=1, le=FOLDS, description="networks in the ensemble")
    steps: int = Field(
        1400,
        ge=1,
        le=10**6,
        description="for each network; more on large fleets. It sizes the trees too",
    )
    width: int = Field(48, ge=2, le=1024, description="units in each layer")
    learning_rate: float = Field(4e-3, gt=0, le=0.1, description="at its peak")
    weight_decay: float = Field(1.5, ge=0, le=10, description="as in AdamW, for nine months of history")
    blend: float = Field(0.3, ge=0, le=1, description="the weight of boosted trees in the mean")
    noise: float = Field(0.3, ge=0, le=10, description="added to the inputs in training")
