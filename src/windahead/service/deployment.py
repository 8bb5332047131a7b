"""One name in service: its successive models, its archive and its latest forecast."""

from pathlib import Path

import polars as pl

from windahead import clock
from windahead.fleet.fleet import Fleet
from windahead.forecasting import notices
from windahead.notice import Notice, sentences
from windahead.service.archive import ForecastArchive
from windahead.service.given import GivenModel
from windahead.service.issued import IssuedForecast, ReadyModel
from windahead.service.versions import Versions


class Deployment:
    """A model that the user gave, or the one that has since taken its place.

    Args:
        given: The user's model.
        home: The service's own folder.

    Attributes:
        model: The champion, which is the model in use.
        latest: The forecast that is being served.
        last_archived: The last origin in the archive, or 0.
    """

    def __init__(self, given: GivenModel, home: Path):
        self.given = given
        self.name = given.name
        self.versions = Versions(home / "models" / self.name, given)
        self.archive = ForecastArchive(home / "forecasts" / self.name)
        self.model = given.load(self.versions.current)
        self.latest: IssuedForecast | None = None
        self.last_archived = self.archive.last_origin() or 0
        self._ready: ReadyModel | None = None

    @property
    def last_served(self) -> int:
        """The origin of the forecast that is being served, or 0."""
        return self.latest.origin if self.latest else 0

    def ready_for(self, fleet: Fleet) -> ReadyModel:
        """The champion, made ready again only if the farms have changed."""
        if self._ready is None or self._ready.farms is not fleet.farms:
            self._ready = ReadyModel(self.model, fleet)
        return self._ready

    def switch_to(self, ready: ReadyModel) -> None:
        """Make a model the champion, from the next forecast on."""
        self.model = ready.model
        self._ready = ready

    def issue(self, fleet: Fleet, origin: int, now: int, more_notices: list[Notice]) -> IssuedForecast:
        """Forecast and archive. A forecast that the archive has already, as after a restart, stands as it is."""
        ready = self.ready_for(fleet)
        distributions = ready.rolling.distributions(fleet, origin)
        if self.archive.has(origin):
            table = self.archive.read(origin)
            given = self.archive.notices(origin)
        else:
            table = self.model.labelled(ready.table(self.name, distributions), fleet)
            given = [*notices.of_forecasts(self.model, distributions)[origin], *more_notices]
            table = table.with_columns(
                issued_at=clock.as_datetime(pl.lit(now), fleet.timezone),
                trained_until=clock.as_datetime(pl.lit(self.model.until), fleet.timezone),
                notices=pl.lit("\n".join(sentences(given))),
            )
            self.archive.add(origin, table, given)
        self.latest = IssuedForecast(self.name, origin, table, ready, distributions, given)
        self.last_archived = origin
        return self.latest
