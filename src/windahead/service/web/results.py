"""The routes that give forecasts, warnings, ramps, scenarios and scores.

Messages name a query parameter as the request has it, and so never through `errors.typed`.
"""

from collections.abc import Callable, Hashable
from typing import Annotated

import polars as pl
from fastapi import FastAPI, HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool

from windahead import clock
from windahead.errors import bad_argument
from windahead.io.stamps import instant
from windahead.products.scenarios import FEWEST_SCENARIOS, Ramp
from windahead.service.issued import IssuedForecast
from windahead.service.scoring import SCORED_DAYS
from windahead.service.service import Service
from windahead.service.web.queries import (
    About,
    FormatQuery,
    LevelQuery,
    ModelQuery,
    RowChoice,
    UnitQuery,
    deployment_named,
    latest_forecast,
)

USUAL_RAMP_SIZE = 0.2  # as a share of capacity
_USUAL_SCENARIOS = 100

# Limits on the work and the memory that one request can ask for.
_MOST_SCENARIOS = 1000
_MOST_SCENARIO_ROWS = 5_000_000
_MOST_SCORED_DAYS = 30

AtQuery = Annotated[str | None, Query(description="The origin of a past forecast. By default, the latest.")]
SizeQuery = Annotated[float, Query(gt=0, le=1, description="The change, as a share of capacity.")]
WithinQuery = Annotated[str | None, Query(description="The time within which it counts. By default, 1h.")]
CountQuery = Annotated[int, Query(ge=FEWEST_SCENARIOS, le=_MOST_SCENARIOS, description="How many paths.")]
DaysQuery = Annotated[int, Query(ge=1, le=_MOST_SCORED_DAYS, description="How far back the origins reach.")]


def add_results(app: FastAPI, service: Service) -> None:
    @app.get("/forecast")
    async def forecast(
        model: ModelQuery = None,
        unit: UnitQuery = None,
        level: LevelQuery = None,
        at: AtQuery = None,
        format: FormatQuery = "json",
    ) -> Response:
        """Means and deciles in MW, as they were issued."""
        choice = RowChoice(unit, level, format)
        if at is not None:
            return await run_in_threadpool(_archived, service, model, at, choice)
        latest = latest_forecast(service, model)
        return await _cached(latest, "forecast", lambda: latest.table, choice)

    @app.get("/warnings")
    async def warnings(
        model: ModelQuery = None,
        unit: UnitQuery = None,
        level: LevelQuery = None,
        ramp_size: SizeQuery = USUAL_RAMP_SIZE,
        ramp_within: WithinQuery = None,
        format: FormatQuery = "json",
    ) -> Response:
        """Ramps, storms, icing, farms that are down or held back, and bad feeds, from the latest forecast."""
        latest = latest_forecast(service, model)
        ramp = Ramp.of(ramp_size, ramp_within, service.fleet.step, names=("ramp_size", "ramp_within"))
        choice = RowChoice(unit, level, format)
        return await _cached(latest, ("warnings", ramp), lambda: latest.warnings(ramp, latest.ramps(ramp)), choice)

    @app.get("/ramps")
    async def ramps(
        model: ModelQuery = None,
        unit: UnitQuery = None,
        level: LevelQuery = None,
        size: SizeQuery = USUAL_RAMP_SIZE,
        within: WithinQuery = None,
        format: FormatQuery = "json",
    ) -> Response:
        """The probability of a sharp rise or fall, from the latest forecast."""
        latest = latest_forecast(service, model)
        ramp = Ramp.of(size, within, service.fleet.step, names=("size", "within"))
        return await _cached(latest, ramp, lambda: latest.ramps(ramp), RowChoice(unit, level, format))

    @app.get("/scenarios")
    async def scenarios(
        model: ModelQuery = None,
        unit: UnitQuery = None,
        level: LevelQuery = None,
        count: CountQuery = _USUAL_SCENARIOS,
        format: FormatQuery = "json",
    ) -> Response:
        """Equally likely joint paths, from the latest forecast."""
        latest = latest_forecast(service, model)
        most = max(_MOST_SCENARIO_ROWS // latest.table.height, FEWEST_SCENARIOS)
        if count > most:
            raise bad_argument("count", count, f"is too many for this fleet and horizon. Give at most {most}.")
        choice = RowChoice(unit, level, format)
        return await _cached(latest, count, lambda: latest.scenarios(count, argument="count"), choice)

    @app.get("/scores")
    def scores(
        model: ModelQuery = None,
        unit: UnitQuery = None,
        level: LevelQuery = None,
        days: DaysQuery = SCORED_DAYS,
        format: FormatQuery = "json",
    ) -> Response:
        """The scores of issued forecasts against the readings so far, as shares of capacity."""
        table = service.scoring.of(deployment_named(service, model), days)
        if table is None:
            raise HTTPException(404, "No forecast has met its readings yet. Ask again after the next step.")
        choice = RowChoice(unit, level, format)
        return choice.response(choice.encoded(table))

    @app.get("/lost-energy")
    def lost_energy(
        model: ModelQuery = None,
        unit: UnitQuery = None,
        level: LevelQuery = None,
        days: DaysQuery = SCORED_DAYS,
        format: FormatQuery = "json",
    ) -> Response:
        """The MWh that were metered, and lost to declared outages and to curtailment."""
        table = service.scoring.lost_energy(deployment_named(service, model), days)
        if table is None:
            raise HTTPException(404, "No forecast has been issued yet. Ask again after the next step.")
        choice = RowChoice(unit, level, format)
        return choice.response(choice.encoded(table))


async def _cached(
    forecast: IssuedForecast, subject: Hashable, make_table: Callable[[], pl.DataFrame], choice: RowChoice
) -> Response:
    """A known answer is given at once. A new one is worked out in a thread, so that other requests go on."""
    question = (subject, choice)
    body = forecast.answers.get(question)
    if body is None:
        about = About(forecast.table, forecast.notices, forecast.fleet.timezone)
        answers = forecast.answers
        body = await run_in_threadpool(answers.get_or_make, question, lambda: choice.encoded(make_table(), about))
    return choice.response(body)


def _archived(service: Service, model: str | None, at: str, choice: RowChoice) -> Response:
    archive = deployment_named(service, model).archive
    fleet = service.fleet
    origin = fleet.grid.floor(instant(at, fleet.timezone, "at"))
    if not archive.has(origin):
        raise HTTPException(404, f"No forecast was issued from {clock.show(origin, fleet.timezone)}.")
    table = archive.read(origin)
    return choice.response(choice.encoded(table, About(table, archive.notices(origin), fleet.timezone)))
