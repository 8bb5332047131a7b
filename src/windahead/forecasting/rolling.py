"""Forecasts from one origin after another, which reuse the work that they share."""

import numpy as np

from windahead.clock import DAY
from windahead.fleet.fleet import Fleet, Known
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.outlook import Outlook
from windahead.forecasting.review import MEMORY, Review, reviewed_leads, reviewed_origins


class Rolling:
    """Gives the outlooks of `Forecaster.outlook`, keeping the day's review and the past forecasts behind it.

    The fleet may grow between calls, but its farms must stay the same.
    """

    def __init__(self, model: Forecaster):
        self.model = model
        self._past: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._review: Review | None = None

    def outlook(self, fleet: Fleet, origin: int) -> Outlook:
        origins = np.array([origin])
        if self._review is None or self._review.days[0] != origin // DAY * DAY:
            self._past = {past: said for past, said in self._past.items() if past > origin - MEMORY - DAY}
            self._review = self.model.calibration.review(fleet, origins, self._raw)
        return self.model.reviewed(fleet.as_of(origins), self._review)

    def prepare(self, fleet: Fleet, origin: int) -> None:
        """Make the forecasts up to `origin` that tomorrow's review will need, so that its first outlook is quick."""
        lattice = reviewed_origins(fleet, np.array([origin // DAY * DAY + DAY]), self.model.until)
        if missing := [past for past in lattice[lattice <= origin].tolist() if past not in self._past]:
            self._raw(fleet.as_of(np.array(missing)), reviewed_leads(self.model.horizon))

    def forget(self, since: int) -> None:
        """What was known from `since` onwards has changed."""
        self._past = {past: said for past, said in self._past.items() if past < since}
        if self._review and since <= self._review.days[0]:
            self._review = None

    def _raw(self, known: Known, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        origins = known.origins.tolist()
        if missing := [index for index, origin in enumerate(origins) if origin not in self._past]:
            mean, knots = self.model.raw(known.at(np.array(missing)), leads)
            self._past |= {origins[index]: (mean[:, n].copy(), knots[:, n].copy()) for n, index in enumerate(missing)}
        means, all_knots = zip(*(self._past[origin] for origin in origins), strict=True)
        return np.stack(means, 1), np.stack(all_knots, 1)
