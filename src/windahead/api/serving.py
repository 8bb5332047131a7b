"""Running the service."""

import os
import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import uvicorn

from windahead import clock, files
from windahead.errors import InputError
from windahead.files import PathLike
from windahead.fleet.load import fleet_folder
from windahead.forecasting.model_file import load_model
from windahead.io import outputs
from windahead.io.folder import SERVICE
from windahead.io.stamps import Instant, instant
from windahead.progress import log
from windahead.service.desk import name_of
from windahead.service.guard import is_loopback
from windahead.service.http import application
from windahead.service.live import LiveFleet
from windahead.service.loop import Plan, Service
from windahead.service.replay import Replay
from windahead.weather.weather_runs import latest_runs, model_names

TOKEN_SETTING = "WINDAHEAD_TOKEN"
_SHORTEST_TOKEN = 16
_REPLAY_OF_SEEN_DATA = 3 * clock.DAY


def serve(
    fleet: PathLike,
    models: PathLike | Sequence[PathLike],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    wait: clock.Duration = "2m",
    retrain: clock.Duration | None = "7d",
    weather: str | Sequence[str] | None = None,
    follow_readings: bool = False,
    once: bool = False,
    replay: bool = False,
    start: Instant | None = None,
    end: Instant | None = None,
    pace: float = 1.0,
    out: PathLike | None = None,
) -> None:
    """Issue a forecast from each model at each step, and answer over HTTP, until interrupted.

    A forecast goes out when every farm has reported, or `wait` after its origin. `weather` names Open-Meteo's models to
    keep up to date. `token` defaults to the environment's WINDAHEAD_TOKEN. With `once`, do what is due and return.
    With `follow_readings`, the time is that of the newest reading.

    With `replay`, feed the fleet's history from `start` to `end` through a copy of it, `pace` seconds to a step.
    The copy is kept in `out`, if that is given. With `once`, the replay runs at full speed and without HTTP.
    """
    folder, paths = fleet_folder(fleet), _model_paths(models)
    token = _checked_token(token or os.environ.get(TOKEN_SETTING) or None, None if once else host)
    if not replay and (start or end or out):
        raise InputError("--from, --to and --out are for a replay. Add --replay.")
    if replay and weather:
        raise InputError("A replay takes its weather from the fleet's history. Leave out --weather.")
    period = (
        None if retrain is None or str(retrain).lower() in ("off", "never") else clock.seconds(retrain, "--retrain")
    )
    if period is not None and period < clock.HOUR:
        raise InputError(f"--retrain: '{retrain}' is too often. Give at least 1h, or off.")
    trained = [load_model(path) for path in paths]
    waited = min(clock.seconds(wait, "--wait"), trained[0].step * 2 // 3)
    fetch = partial(latest_runs, folder, model_names(weather)) if weather else None
    plan = Plan(waited, period, not (follow_readings or replay), fetch=fetch)
    with _listening(None if once else (host, port)) as listener:
        if not replay:
            with closing(Service(folder, paths, plan)) as service:
                return _answer(service, listener, token) if listener else service.run_once()
        with _replay_folder(folder, out) as copy:
            history = _history(folder, max(model.until for model in trained), start, end, copy)
            with closing(Service(copy, paths, replace(plan, first_origin=history.origins[0]))) as service:
                if not listener:
                    history.drive(service, None)
                    return service.score()
                threading.Thread(target=history.drive, args=(service, max(pace, 0)), daemon=True).start()
                _answer(service, listener, token)


def _model_paths(models: PathLike | Sequence[PathLike]) -> list[Path]:
    paths = [Path(path).expanduser() for path in ([models] if isinstance(models, str | os.PathLike) else models)]
    if not paths or len({name_of(path).lower() for path in paths}) < len(paths):
        raise InputError("Give one or more models, each with its own file name, by which the service knows it.")
    return paths


def _checked_token(token: str | None, host: str | None) -> str | None:
    if token is None and host is not None and not is_loopback(host):
        raise InputError(f"To listen on '{host}', set a secret token in the environment as {TOKEN_SETTING}.")
    if token is not None and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token == token.strip()):
        raise InputError(f"The token must have at least {_SHORTEST_TOKEN} ASCII characters, with no space at its ends.")
    return token


@contextmanager
def _listening(address: tuple[str, int] | None) -> Iterator[socket.socket | None]:
    """The port is taken first, so that a clash shows before any long work."""
    if address is None:
        yield None
        return
    try:
        listener = socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {address[0]}, port {address[1]}: {error}. Change --host or --port."
        ) from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener


def _answer(service: Service, listener: socket.socket, token: str | None) -> None:
    service.run_in_background()
    host, port = listener.getsockname()[:2]
    config = uvicorn.Config(
        application(service, token), log_config=None, log_level="warning", timeout_graceful_shutdown=5
    )
    log.info(f"The control room is at http://{f'[{host}]' if ':' in host else host}:{port}/ and the routes at /docs.")
    uvicorn.Server(config).run([listener])


@contextmanager
def _replay_folder(fleet: Path, out: PathLike | None) -> Iterator[Path]:
    if out is None:
        with tempfile.TemporaryDirectory(prefix="windahead-replay-", ignore_cleanup_errors=True) as scratch:
            (copy := Path(scratch, f"{fleet.resolve().name} (replay)")).mkdir()
            yield copy
        return
    if (folder := files.output_path(out, folder=True)).exists() and any(folder.iterdir()):
        raise InputError(f"{out} is not empty. Give a new folder for the replay.")
    outputs.folder_for(folder, [])
    folder.mkdir(parents=True, exist_ok=True)
    yield folder
    log.info(f"The replay's forecasts are in {Path(out, SERVICE, 'forecasts')}.")


def _history(folder: Path, trained_until: int, start: Instant | None, end: Instant | None, copy: Path) -> Replay:
    """By default, all that the models have not seen; or the last days, if they have seen everything."""
    source = LiveFleet(folder)
    fleet, zone, stamps = source.fleet, source.fleet.timezone, source.fleet.stamps()
    latest = fleet.latest_origin()
    last = min(latest, fleet.grid.floor(instant(end, zone, "--to"))) if end else latest
    earliest = int(stamps[min(len(stamps) - 1, 2)]) + fleet.config.measurement_delay
    usual = trained_until if trained_until < last else last - _REPLAY_OF_SEEN_DATA
    first = fleet.grid.floor(instant(start, zone, "--from") if start else max(usual, earliest))
    if not earliest - fleet.step < first <= last:
        span = f"{clock.show(stamps[0], zone)} to {clock.show(stamps[-1], zone)}"
        raise InputError(f"There is nothing to replay. The readings run from {span}. Check --from and --to.")
    log.info(f"Replaying {fleet.name} from {clock.show(first, zone)} to {clock.show(last, zone)}.")
    return Replay(source, first, last, copy)
