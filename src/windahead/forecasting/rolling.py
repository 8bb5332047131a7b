"""Forecasts from one origin after another, which reuse the work that they share."""

import numpy as np

from windahead.clock import DAY
from windahead.fleet.fleet import Fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.postprocess.recent_errors import Review
from windahead.products.distributions import Distributions


class Rolling:
    """Gives the distributions of `Forecaster.distributions`, keeping the day's review and the work behind it.

    The fleet may grow between calls, but its farms must stay the same.
    """

    def __init__(self, model: Forecaster, fleet: Fleet):
        self.model, self._ledger, self._prepared = model, model.ledger(fleet), 0
        self._review: Review | None = None

    def distributions(self, fleet: Fleet, origin: int) -> Distributions:
        origins = np.array([origin])
        if self._review is None or self._review.days[0] != origin // DAY * DAY:
            self._review = self._ledger.review(fleet, origins)
        return self.model.reviewed(fleet.as_of(origins), self._review)

    def prepare(self, fleet: Fleet, origin: int) -> None:
        """After a day's last forecast, do most of the next day's review, so that its first forecast is quick too."""
        if origin // DAY != (origin + fleet.step) // DAY and origin != self._prepared:
            self._ledger.review(fleet, np.array([origin + fleet.step]), known_by=origin)
            self._prepared = origin

    def forget(self, since: int) -> None:
        """What was known from `since` onwards has changed."""
        self._ledger.forget(since)
        if self._review and since <= self._review.days[0]:
            self._review = None
