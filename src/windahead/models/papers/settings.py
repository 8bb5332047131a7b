"""The settings that the papers' models share."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from windahead import clock
from windahead.models.base import Settings
from windahead.models.nn.trainer import RateSchedule

_LONGEST_SPAN = "2mo"


def _checked_span(text: str) -> str:
    seconds = clock.seconds(text, "The value")
    if not 0 < seconds <= clock.seconds(_LONGEST_SPAN, "The limit"):
        raise ValueError(f"Give from one step up to {_LONGEST_SPAN}")
    return text


Span = Annotated[str, AfterValidator(_checked_span)]  # a duration, such as "4h"


class WindowSettings(Settings):
    """Of a network over a window. The preset `paper` is the training of the cluster paper."""

    presets: ClassVar = {
        "fast": {"steps": 150},
        "paper": {
            "epochs": 50,
            "learning_rate": 0.01,
            "schedule": "constant",
            "dropout": 0.2,
            "weight_decay": 0,
            "noise": 0,
            "residual": False,
        },
    }
    search: ClassVar = {
        "width": [16, 32, 64],
        "learning_rate": [1e-3, 3e-3, 1e-2],
        "weight_decay": [0, 0.1, 0.5],
        "steps": [300, 1000],
    }

    window: Span = Field("4h", description="how far back it reads")
    width: int = Field(32, ge=2, le=2048, description="units in each layer")
    steps: int = Field(800, ge=1, le=10**7, description="training steps for each network; fewer beyond 8 networks")
    epochs: int = Field(0, ge=0, le=10**4, description="passes over the history, in place of steps")
    batch: int = Field(128, ge=1, le=8192, description="windows in each step")
    learning_rate: float = Field(0.01, gt=0, le=0.1, description="at its peak")
    schedule: RateSchedule = Field("cosine", description="of the learning rate: cosine, constant or tenfold")
    weight_decay: float = Field(0.1, ge=0, le=10, description="as in AdamW")
    dropout: float = Field(0.1, ge=0, le=0.9, description="the fraction of units dropped in training")
    noise: float = Field(0.2, ge=0, le=2, description="shifts each covariate in training, as a fraction of its range")
    residual: bool = Field(True, description="predict the change from the last reading")
    covariates: bool = Field(True, description="read past wind and air beside power")
    weather_ahead: bool = Field(False, description="read the weather forecast for the horizon too")
    components: Literal["linear", "kernel", "none"] = Field(
        "linear", description="PCA of a cluster: linear, kernel or none"
    )
    variance: float = Field(0.7, gt=0, le=1, description="the fraction that the kept components explain")
