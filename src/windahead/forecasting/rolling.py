"""Forecasts from one origin after another, which reuse the work that they share."""

import numpy as np

from windahead.clock import DAY
from windahead.fleet.fleet import Fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.postprocess.error_tracker import DailyErrors
from windahead.products.distributions import Distributions


class Rolling:
    """Gives what `Forecaster.distributions` does, but keeps the day's recent errors and the work behind them.

    The fleet may grow between calls, but its farms must stay the same.
    """

    def __init__(self, model: Forecaster, fleet: Fleet):
        self.model = model
        self._tracker = model.error_tracker(fleet)
        self._today: DailyErrors | None = None
        self._prepared_at = 0

    def distributions(self, fleet: Fleet, origin: int) -> Distributions:
        fleet = self.model.view_of(fleet)
        origins = np.array([origin])
        if self._today is None or self._today.days[0] != origin // DAY * DAY:
            self._today = self._tracker.for_days_of(fleet, origins)
        return self.model.distributions_from(fleet.as_of(origins), self._today)

    def prepare(self, fleet: Fleet, origin: int) -> None:
        """After a day's last forecast, do most of the next day's work, so that its first forecast is quick too."""
        next_origin = origin + fleet.step
        if origin // DAY != next_origin // DAY and origin != self._prepared_at:
            fleet = self.model.view_of(fleet)
            self._tracker.for_days_of(fleet, np.array([next_origin]), known_by=origin)
            self._prepared_at = origin

    def forget(self, since: int) -> None:
        """What was known from `since` onwards has changed."""
        self._tracker.forget(since)
        if self._today and since <= self._today.days[0]:
            self._today = None
