"""The command that runs the service."""

import logging
import signal
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import windahead
from windahead.cli import options

_SLOWEST_PACE = 3600  # seconds for a step of a replay


class _OneLine(logging.Formatter):
    """Times in UTC, and no line that users' text could start."""

    def converter(self, seconds: float | None) -> time.struct_time:
        return time.gmtime(seconds)

    def formatMessage(self, record: logging.LogRecord) -> str:
        line = super().formatMessage(record)
        return "".join(letter if letter.isprintable() else " " for letter in line)


def _log_in_lines() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    for name in ("windahead", "uvicorn"):
        logging.getLogger(name).handlers = [handler]


def _exit_cleanly_on_signals() -> None:
    """Being told to stop is how a service ends, so it closes its folder and exits with status 0."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))


def serve(
    fleet: options.FleetFolder,
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Files written by train.")],
    port: Annotated[int, Option(help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="Beyond loopback, WINDAHEAD_TOKEN must be set.")] = "127.0.0.1",
    wait: Annotated[str, Option(metavar="DURATION", help="How long a forecast waits for late farms.")] = "2m",
    retrain: Annotated[str, Option(metavar="DURATION", help="How often to try a new model, or off.")] = "7d",
    weather: Annotated[
        str | None, Option(metavar="A,B", help="Keep these Open-Meteo models up to date, like ecmwf_ifs.")
    ] = None,
    once: Annotated[bool, Option("--once", help="Do what is due and exit, without HTTP: for cron.")] = False,
    follow_readings: Annotated[
        bool, Option("--follow-readings", help="Take the time from the newest reading: for tests of a feed.")
    ] = False,
    replay: Annotated[bool, Option("--replay", help="Run through the fleet's history, in a copy.")] = False,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="A replay's first origin. [default: the model's cut-off]")
    ] = None,
    end: options.To = None,
    pace: Annotated[
        float, Option(metavar="SECONDS", min=0, max=_SLOWEST_PACE, help="For each step of a replay.")
    ] = 1.0,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep a replay's copy and forecasts here.")] = None,
) -> None:
    """Forecast each step, with a control-room page and an HTTP API.

    Example: windahead serve my-fleet intraday.windahead day-ahead.windahead --weather ecmwf_ifs
    """
    _log_in_lines()
    _exit_cleanly_on_signals()
    windahead.serve(
        fleet,
        models,
        host=host,
        port=port,
        wait=wait,
        retrain=retrain,
        weather=weather,
        follow_readings=follow_readings,
        once=once,
        replay=replay,
        start=start,
        end=end,
        pace=pace,
        out=out,
    )
