"""From the potential to the meter, by what has been declared: meter = min(potential * share available, limit)."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from windahead import arrays
from windahead.fleet.plant import Plant
from windahead.models import quantiles
from windahead.models.base import all_leads
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.reports import Frailties, reported_states
from windahead.postprocess.states.signs import SEEN_OVER
from windahead.postprocess.step import Evidence, FarmForecast, Step


class DeclaredPlant(Step):
    """Scales each farm by its `available_mw` and caps it at its `limit_mw`, as announced or as its readings report."""

    name: ClassVar = "plant"

    frailties: Frailties = Field(
        default=Frailties(), description="How soon a reported availability, limit or curtailment ends."
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        return cls(frailties=Frailties.fit(evidence.task))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        known = forecast.known
        if not known.fleet.meters.declares:
            return forecast
        plant = _of_what_is_built(known.plant(all_leads(forecast.horizon) * known.step))
        possible = forecast.by_wind
        forecast = forecast.scaled(plant.available)
        for state in reported_states(known, plant, self.frailties):
            forecast = forecast.mixed_with(state)

        capped_mean, capped_knots = quantiles.capped(forecast.mean, forecast.knots, plant.limit)
        mean = forecast.mean + plant.limited * (capped_mean - forecast.mean)
        knots = forecast.knots + plant.limited[..., None] * (capped_knots - forecast.knots)
        return replace(forecast, mean=mean, knots=knots, limit=plant.most, possible=possible)

    def lookback(self, step: int) -> int:
        return SEEN_OVER


def _of_what_is_built(plant: Plant) -> Plant:
    """With shares of the capacity of the day, as a potential is."""
    available, limit = (arrays.fill(arrays.ratio(share, plant.built), 1) for share in (plant.available, plant.limit))
    return Plant(np.ones_like(available), available, limit.clip(max=1), plant.limited)
