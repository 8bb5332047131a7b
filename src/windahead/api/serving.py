"""Running the service."""

from collections.abc import Sequence

from windahead import clock
from windahead.files import PathLike
from windahead.io.stamps import Instant
from windahead.own_code import Code, Trusted
from windahead.service.given import ServedModels
from windahead.service.launch import Launch


def serve(
    fleet: PathLike,
    models: ServedModels,
    *,
    trusted: Trusted | str | Code = (),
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

    Args:
        fleet: The fleet folder. The service keeps its forecasts, scores and models in `service/` there.
        models: A model file or a trained model, a list of those, or a mapping from names to those. Without a mapping,
            a file is known by its name less `.windahead`, and a trained model by its `name`.
        trusted: Your own classes and functions that the model files hold, or their full names. Those that are
            installed under an entry point, or are in a model that is given as an object, need not be given.
        host: The address to listen on. Any other than a loopback address needs a token.
        port: The port to listen on. 0 takes any free one.
        token: A secret of 16 or more characters that requests must show. By default, the environment's
            `WINDAHEAD_TOKEN`.
        wait: How long after its origin a forecast waits for late farms, like `"2m"`. It waits at most two thirds of
            a step.
        retrain: How often to try a new model, like `"7d"` and at least `"1h"`. None or `"off"` means never.
        weather: Open-Meteo's models to fetch each hour, like `"ecmwf_ifs"`.
        follow_readings: Take the time from the newest reading, to test a feed without waiting.
        once: Do what is due and return, without HTTP. A replay then runs at full speed.
        replay: Feed the fleet's history through a copy of it. The fleet itself gets no forecasts.
        start: A replay's first origin, in the fleet's time zone unless it has an offset. By default, the latest of
            the models' cut-offs.
        end: A replay's last origin. By default, that of the newest reading.
        pace: The seconds that a replay takes over each step.
        out: A new folder, in which to keep a replay's copy and its forecasts.

    Raises:
        InputError: An argument, a model or the fleet is wrong, another service is using the folder, or a forecast
            failed with `once`.
        ModelError: A model of your own cannot be saved or, with `once`, failed to forecast.
    """
    Launch(
        fleet=fleet,
        models=models,
        trusted=trusted,
        host=host,
        port=port,
        token=token,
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
    ).run()
