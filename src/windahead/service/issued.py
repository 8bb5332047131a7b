"""A model that is ready to forecast a fleet, and a forecast that it has issued."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from windahead.fleet.fleet import Fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.rolling import Rolling
from windahead.notice import Notice
from windahead.products import scenarios
from windahead.products.distributions import Distributions
from windahead.products.percents import DECILES, parse_percents
from windahead.products.scenarios import Ramp
from windahead.products.warnings import warning_table

# Limits on the memory that one forecast's answers take.
_MOST_ANSWERS = 4096
_MOST_ANSWER_BYTES = 64 * 2**20


class ReadyModel:
    """A model with the work that all its forecasts of one set of farms share."""

    def __init__(self, model: Forecaster, fleet: Fleet):
        model.check_fits(fleet)
        self.model = model
        self.farms = fleet.farms
        self.rolling = Rolling(model, fleet)
        self.aggregator = model.aggregator(fleet, parse_percents(DECILES))
        self.units = self.aggregator.units
        values_in_a_scenario = model.horizon * len(fleet.names)
        self.ramp_template = model.template(fleet, scenarios.ramp_count(values_in_a_scenario))

    def table(self, name: str, distributions: Distributions) -> pl.DataFrame:
        """Means and deciles in MW for every unit, with `name` in the column `model`."""
        known = distributions.known
        forecasts = self.aggregator.forecasts(name, known.origins, self.aggregator(distributions))
        return forecasts.table(known.fleet.timezone)

    def warm_up(self, fleet: Fleet, origin: int) -> None:
        """Compile any code and bring the online calibration up to `origin`, so that the next forecast is quick."""
        self.aggregator(self.rolling.distributions(fleet, origin))
        self.rolling.prepare(fleet, origin)


class AnswerCache:
    """Answers by their question. It empties itself when it is full, and any thread may use it."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, bytes] = {}

    def get(self, question: Hashable) -> bytes | None:
        return self._answers.get(question)

    def get_or_make(self, question: Hashable, make: Callable[[], bytes]) -> bytes:
        answer = self._answers.get(question)
        if answer is None:
            answer = make()
            if self._is_full():
                self._answers.clear()
            self._answers[question] = answer
        return answer

    def _is_full(self) -> bool:
        answers = list(self._answers.values())  # a copy, since another thread may add one
        return len(answers) > _MOST_ANSWERS or sum(map(len, answers)) > _MOST_ANSWER_BYTES


@dataclass(frozen=True, eq=False)
class IssuedForecast:
    """A forecast that has gone out under a deployment's `name`. `table` is as in the archive."""

    name: str
    origin: int
    table: pl.DataFrame
    ready: ReadyModel
    distributions: Distributions
    notices: list[Notice]
    answers: AnswerCache = field(default_factory=AnswerCache)

    @property
    def fleet(self) -> Fleet:
        """The fleet as it was when the forecast was made."""
        return self.distributions.known.fleet

    @cached_property
    def sentences(self) -> list[str]:
        return self.table["notices"][0].splitlines()

    def ramps(self, ramp: Ramp) -> pl.DataFrame:
        """The probability of such a rise, and of such a fall, for each unit and lead."""
        ready = self.ready
        table = scenarios.ramp_table(self.name, self.distributions, ready.ramp_template, ready.units, ramp)
        return self._labelled(table)

    def warnings(self, ramp: Ramp, ramps: pl.DataFrame) -> pl.DataFrame:
        """A row for each warning. `ramps` is what the method of that name gave for this `ramp`."""
        return self._labelled(warning_table(self.distributions, self.ready.units, self.notices, ramp, ramps))

    def scenarios(self, count: int, argument: str) -> pl.DataFrame:
        """Equally likely joint paths, in MW. `argument` is what a refusal calls the count."""
        template = self.ready.model.template(self.fleet, count, name=argument)
        table = scenarios.scenario_table(self.name, self.distributions, template, self.ready.units)
        return self._labelled(table)

    def _labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        table = self.ready.model.labelled(table, self.fleet)
        return table.with_columns(notices=pl.lit(self.table["notices"][0]))
