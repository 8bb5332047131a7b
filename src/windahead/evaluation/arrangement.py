"""From the arguments of a backtest to all that it needs to run. What can be refused is refused before any training."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from windahead import clock
from windahead.errors import InputError, typed
from windahead.evaluation.rivals import Rivals, read_rivals
from windahead.evaluation.scores import Thresholds
from windahead.evaluation.timetable import Timetable
from windahead.features.clustering.given import Grouping
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.timeline import Timeline
from windahead.forecasting import arguments, notices
from windahead.io.stamps import Instant
from windahead.models.recipes import REFERENCE, Recipe
from windahead.products.scenarios import Ramp, check_count, usual_ramp_span
from windahead.products.schedule import Gate, Prices


@dataclass(frozen=True, kw_only=True)
class BacktestRequest:
    """The arguments of `windahead.backtest`, which describes them, as far as they can be read without the fleet."""

    recipes: list[Recipe]
    tuned_until: int  # the last time that the tuning of the recipes saw, or 0
    gate: str | None
    start: Instant | None
    end: Instant | None
    every: clock.Duration
    refit: clock.Duration | None
    afresh: bool
    percents: Sequence[float]
    thresholds: Thresholds
    scenarios: int
    ramp_size: float
    ramp_within: clock.Duration | None
    prices: Prices
    rivals: Rivals
    clusters: Grouping
    cluster_method: str
    seed: int


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """How a backtest trains and scores."""

    percents: Sequence[float]
    seed: int = 0
    thresholds: Thresholds = field(default_factory=Thresholds)
    clusters: Grouping = "auto"
    cluster_method: str = "fuzzy"
    until: int = END_OF_TIME  # readings that arrived later are not scored against
    afresh: bool = False  # whether refits start from nothing
    scenarios: int = 0  # drawn at each origin
    ramp: Ramp | None = None  # None if there are no scenarios
    gate: Gate | None = None
    prices: Prices = field(default_factory=Prices)
    rivals: Mapping[str, Timeline] = field(default_factory=dict)


@dataclass(frozen=True)
class Arrangement:
    """A backtest that is ready to run. `settings` describes it for settings.json."""

    fleet: Fleet
    recipes: list[Recipe]
    timetable: Timetable
    procedure: Procedure
    settings: dict[str, object] = field(default_factory=dict)


def arrange(request: BacktestRequest, fleet: Fleet, horizon: int) -> Arrangement:
    """Check a request against its fleet, and work out its origins. `horizon` is in steps."""
    gate = None
    if request.gate is not None:
        gate = Gate.of(request.gate, fleet.local_zone(typed("gate")))
    timetable = Timetable.of(fleet, horizon, request.start, request.end, request.every, request.refit, gate)
    procedure = _procedure(request, fleet, horizon, gate)
    notices.about_reach(fleet, timetable.origins, horizon)
    if request.tuned_until > timetable.origins[0]:
        raise InputError(
            f"These settings were tuned on data up to {clock.show(request.tuned_until)}. "
            f"Give that, or later, as {typed('start')}.",
            argument=typed("start"),
            value=request.start,
        )
    return Arrangement(fleet, request.recipes, timetable, procedure, _settings(request, fleet, timetable, procedure))


def _procedure(request: BacktestRequest, fleet: Fleet, horizon: int, gate: Gate | None) -> Procedure:
    percents = request.percents
    if gate:  # the schedule is a quantile too
        percents = sorted({*percents, request.prices.percent})

    ramp = None
    if request.scenarios:
        ramp = Ramp.of(request.ramp_size, request.ramp_within, fleet.step)
        check_count(request.scenarios, horizon * len(fleet.names))

    model_names = [recipe.name for recipe in request.recipes]
    return Procedure(
        percents=percents,
        seed=request.seed,
        thresholds=request.thresholds,
        clusters=request.clusters,
        cluster_method=request.cluster_method,
        afresh=request.afresh,
        scenarios=request.scenarios,
        ramp=ramp,
        gate=gate,
        prices=request.prices,
        rivals=read_rivals(request.rivals, fleet, taken=[*model_names, REFERENCE]),
    )


def _settings(request: BacktestRequest, fleet: Fleet, timetable: Timetable, procedure: Procedure) -> dict[str, object]:
    """What settings.json holds."""
    settings = arguments.describe(fleet, request.recipes, timetable.horizon, request.seed)
    settings["quantiles"] = procedure.percents
    settings |= asdict(request.thresholds)
    settings["rivals"] = list(procedure.rivals)
    if procedure.gate:
        settings["gate"] = request.gate
        settings |= asdict(request.prices)
    if request.scenarios:
        settings["scenarios"] = request.scenarios
        settings["ramp_size"] = request.ramp_size
        settings["ramp_within"] = request.ramp_within or clock.spell(usual_ramp_span(fleet.step))
    return settings | {
        "from": clock.show(timetable.origins[0]),
        "to": clock.show(timetable.origins[-1]),
        "every": "1d" if procedure.gate else request.every,
        "refit": request.refit,
        "afresh": request.afresh,
        "clusters": str(request.clusters),
        "cluster_method": request.cluster_method,
    }
