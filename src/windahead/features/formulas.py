"""What a named feature is: a formula, perhaps with a span of time, and the scaling that models read it with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from windahead.clock import HOUR, MINUTE
from windahead.stored import Stored

SHARE = "share of capacity"
RELATIVE_SPEED = "multiple of the farm's mean speed"
FLAG = "0 or 1"
ZERO_TO_ONE = "0 to 1"
SINE = "-1 to 1"

Reads = Literal["past", "weather", "timing"]  # what a formula is handed: a Past, a WeatherAhead or a Timing
Compute = Callable[..., np.ndarray]


class Feature(Stored):
    """One column that a model reads. Networks and trees get `(value - centre) * scale`, and a gap gets `centre`."""

    name: str = Field(description="The feature's name, with any span in it, like `power_change_1h`.")
    unit: str = Field(description="The unit of its value.")
    about: str = Field(description="What it is, in a sentence.")
    formula: str = Field(description="The formula's name or, for a feature of your own, the function's full name.")
    argument: int | str | None = Field(default=None, description="The formula's span in seconds, variable or seat.")
    centre: float = Field(0.0, description="The value that says nothing, which stands in for a gap.")
    scale: float = Field(1.0, gt=0, description="The factor that brings it near unit size.")


@dataclass(frozen=True)
class Formula:
    """A function that works out a feature. Its docstring is the feature's sentence, with {} for the argument."""

    compute: Compute
    reads: Reads
    unit: str

    @property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def about(self) -> str:
        return " ".join((self.compute.__doc__ or "").split())

    def __call__(
        self, argument: int | str | None = None, *, centre: float = 0.0, scale: float = 1.0, label: str | None = None
    ) -> Feature:
        """The feature for one argument: a span in seconds, or a variable. `label` stands for it in the name."""
        if label is None:
            label = _spelled(argument) if isinstance(argument, int) else argument
        return Feature(
            name=self.name if label is None else f"{self.name}_{label}",
            unit=self.unit,
            about=self.about.format(label),
            formula=self.name,
            argument=argument,
            centre=centre,
            scale=scale,
        )


FORMULAS: dict[str, Formula] = {}  # by name, as model files refer to them


def formula(reads: Reads, unit: str) -> Callable[[Compute], Formula]:
    """A decorator that makes a function a Formula. Saved models use its name and result, so neither may change."""

    def register(compute: Compute) -> Formula:
        FORMULAS[compute.__name__] = Formula(compute, reads, unit)
        return FORMULAS[compute.__name__]

    return register


def _spelled(seconds: int) -> str:
    if seconds % HOUR == 0:
        return f"{seconds // HOUR}h"
    return f"{seconds // MINUTE}m" if seconds % MINUTE == 0 else f"{seconds}s"
