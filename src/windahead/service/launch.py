"""From the arguments of `serve` to a running service."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from windahead import clock
from windahead.errors import InputError, bad_argument, typed
from windahead.files import PathLike
from windahead.fleet.load import fleet_folder
from windahead.io.stamps import Instant
from windahead.own_code import Code, Trusted
from windahead.service.given import ServedModels, given_models
from windahead.service.replay import Replay, replay_folder
from windahead.service.service import Service, ServiceSettings
from windahead.service.web.server import answer_requests, checked_token, listening
from windahead.weather.weather_runs import latest_runs, model_names

_SHORTEST_RETRAINING_PERIOD = clock.HOUR


@dataclass(frozen=True, kw_only=True)
class Launch:
    """The arguments of `windahead.serve`, which describes them."""

    fleet: PathLike
    models: ServedModels
    trusted: Trusted | str | Code
    host: str
    port: int
    token: str | None
    wait: clock.Duration
    retrain: clock.Duration | None
    weather: str | Sequence[str] | None
    follow_readings: bool
    once: bool
    replay: bool
    start: Instant | None
    end: Instant | None
    pace: float
    out: PathLike | None

    def run(self) -> None:
        """Serve until interrupted or, with `once`, until the work is done."""
        folder = fleet_folder(self.fleet)
        token = checked_token(self.token, None if self.once else self.host)
        self._check_replay_arguments()
        with ExitStack() as stack:
            models = stack.enter_context(given_models(self.models, self.trusted))
            trained = [model.load() for model in models]
            settings = self._settings(folder, trained[0].step)
            # The port is taken first, so that a clash shows before any long work.
            listener = None if self.once else stack.enter_context(listening(self.host, self.port))

            replay = None
            if self.replay:
                copy = stack.enter_context(replay_folder(folder, self.out))
                cutoff = max(model.until for model in trained)
                replay = Replay.of(folder, copy, cutoff, self.start, self.end)
                settings = replace(settings, first_origin=replay.origins[0])
                folder = copy

            service = stack.enter_context(closing(Service(folder, models, settings)))
            if listener:
                if replay:
                    threading.Thread(target=replay.drive, args=(service, max(self.pace, 0)), daemon=True).start()
                service.run_in_background()
                answer_requests(service, listener, token)
            elif replay:
                replay.drive(service, pace=None)
                service.scoring.update()
            else:
                service.run_once()

    def _check_replay_arguments(self) -> None:
        if not self.replay and (self.start or self.end or self.out):
            arguments = f"{typed('start')}, {typed('end')} and {typed('out')}"
            raise InputError(f"{arguments} are for a replay. Add {typed('replay', True)}.", argument=typed("replay"))
        if self.replay and self.weather:
            message = f"A replay takes its weather from the fleet's history. Leave out {typed('weather')}."
            raise InputError(message, argument=typed("weather"))

    def _settings(self, folder: Path, step: int) -> ServiceSettings:
        longest_wait = step * 2 // 3  # so that a forecast is out well before the next origin
        return ServiceSettings(
            retrain=self._retraining_period(),
            wait=min(clock.seconds(self.wait, typed("wait")), longest_wait),
            wall_clock=not (self.follow_readings or self.replay),
            fetch=partial(latest_runs, folder, model_names(self.weather, typed("weather"))) if self.weather else None,
        )

    def _retraining_period(self) -> int | None:
        if self.retrain is None or str(self.retrain).lower() in ("off", "never"):
            return None
        period = clock.seconds(self.retrain, typed("retrain"))
        if period < _SHORTEST_RETRAINING_PERIOD:
            problem = f"is too often. Give at least {clock.spell(_SHORTEST_RETRAINING_PERIOD)}, or off."
            raise bad_argument(typed("retrain"), self.retrain, problem)
        return period
