"""What a source of notices is shown, and what it gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
from jaxtyping import Bool

from windahead.fleet.fleet import Fleet, Known
from windahead.forecasting.forecaster import Forecaster
from windahead.notice import Notice
from windahead.postprocess.mixing import Held


@dataclass(frozen=True)
class Situation:
    """A model's forecasts from some origins: one if they are live, and a batch in a backtest.

    Attributes:
        model: The model.
        known: What had arrived by each origin, for every farm.
        states: The states that were mixed into the forecasts.
        span: The seconds after an origin that are of interest.
    """

    model: Forecaster
    known: Known
    states: tuple[Held, ...]
    span: int

    @property
    def fleet(self) -> Fleet:
        return self.known.fleet

    @property
    def origins(self) -> list[int]:
        return self.known.origins.tolist()

    def farms(self, chosen: Bool[np.ndarray, " farm"]) -> tuple[str, ...]:
        return tuple(compress(self.fleet.names, chosen.tolist()))


Found = Iterator[tuple[int, Notice]]  # each notice after its origin
Source = Callable[[Situation], Found]
