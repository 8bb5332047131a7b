"""One model in service: the forecasts that it issues, and what follows from the latest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from windahead import clock
from windahead.fleet.fleet import Fleet
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model
from windahead.forecasting.rolling import Rolling
from windahead.products import scenarios
from windahead.products.distributions import Distributions
from windahead.products.percents import DECILES, parse_percents
from windahead.products.scenarios import Ramp
from windahead.service.archive import Archive
from windahead.service.versions import Versions

_MOST_REMEMBERED = 64 * 2**20  # bytes of answers


class Engine:
    """A model made ready for one set of farms."""

    def __init__(self, model: Forecaster, fleet: Fleet):
        model.check_fits(fleet)
        self.model, self.farms, self.rolling = model, fleet.farms, Rolling(model, fleet)
        self.summary = model.aggregator(fleet, parse_percents(DECILES))
        self.ramp_template = model.template(fleet, scenarios.ramp_count(model.horizon * len(fleet.names)))

    def table(self, name: str, distributions: Distributions) -> pl.DataFrame:
        known = distributions.known
        return self.summary.forecasts(name, known.origins, self.summary(distributions)).table(known.fleet.timezone)

    def warmed(self, fleet: Fleet, origin: int) -> "Engine":
        """With any code compiled and its review done, so that the next forecast is quick."""
        self.summary(self.rolling.distributions(fleet, origin))
        self.rolling.prepare(fleet, origin)
        return self


@dataclass(frozen=True, eq=False)
class Issue:
    """A forecast that has gone out. `table` is as in the archive."""

    name: str
    origin: int
    table: pl.DataFrame
    engine: Engine
    distributions: Distributions
    _answers: dict[Any, bytes] = field(default_factory=dict)

    def _labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        return self.engine.model.labelled(table, self.distributions.known.fleet).with_columns(
            notices=pl.lit(self.table["notices"][0])
        )

    def ramps(self, ramp: Ramp) -> pl.DataFrame:
        template, units = self.engine.ramp_template, self.engine.summary.units
        return self._labelled(scenarios.ramp_table(self.name, self.distributions, template, units, ramp))

    def scenarios(self, count: int) -> pl.DataFrame:
        template = self.engine.model.template(self.distributions.known.fleet, count)
        return self._labelled(
            scenarios.scenario_table(self.name, self.distributions, template, self.engine.summary.units)
        )

    @cached_property
    def notices(self) -> list[str]:
        return self.table["notices"][0].splitlines()

    def remembered(self, question: Any) -> bytes | None:
        return self._answers.get(question)

    def answer(self, question: Any, work: Callable[[], bytes]) -> bytes:
        """Work out the answer to a question about this forecast once."""
        if (answer := self._answers.get(question)) is None:
            answer = work()
            if len(self._answers) > 4096 or sum(map(len, list(self._answers.values()))) > _MOST_REMEMBERED:
                self._answers.clear()
            self._answers[question] = answer
        return answer


def name_of(model: Path) -> str:
    return model.stem if model.suffix == ".windahead" else model.name


class Desk:
    def __init__(self, given: Path, home: Path):
        self.name = name_of(given)
        self.versions = Versions(home / "models" / self.name, given)
        self.archive = Archive(home / "forecasts" / self.name)
        self.model = load_model(self.versions.current)
        self.engine: Engine | None = None
        self.latest: Issue | None = None
        self.issued = self.archive.latest() or 0  # the last origin in the archive

    @property
    def served(self) -> int:
        return self.latest.origin if self.latest else 0

    def engine_for(self, fleet: Fleet) -> Engine:
        if self.engine is None or self.engine.model is not self.model or self.engine.farms is not fleet.farms:
            self.engine = Engine(self.model, fleet)
        return self.engine

    def issue(self, fleet: Fleet, origin: int, now: int, troubles: list[str]) -> Issue:
        """Forecast and archive. A forecast that the archive has already, as after a restart, stands as it is."""
        engine, model = self.engine_for(fleet), self.model
        distributions = engine.rolling.distributions(fleet, origin)
        if self.archive.path(origin).exists():
            table = self.archive.read(origin)
        else:
            times = {"issued_at": now, "trained_until": model.until}
            table = model.labelled(engine.table(self.name, distributions), fleet).with_columns(
                **{name: clock.as_datetime(pl.lit(instant), fleet.timezone) for name, instant in times.items()},
                notices=pl.lit("\n".join([*notices.lacks(model, fleet, origin), *troubles])),
            )
            self.archive.add(origin, table)
        self.latest, self.issued = Issue(self.name, origin, table, engine, distributions), origin
        return self.latest
