"""A client for Open-Meteo's Single Runs API, which keeps each run apart, so that a backtest on it cannot leak."""

import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx
import numpy as np
import polars as pl
import tenacity

from windahead import clock
from windahead.errors import InputError, NetworkError, typed

Place = tuple[float, float]  # latitude and longitude, in degrees

# These, and the dates below, are from Open-Meteo's documentation and terms.
FREE_URL = "https://single-runs-api.open-meteo.com"
CUSTOMER_URL = "https://customer-single-runs-api.open-meteo.com"
FREE_CALLS_A_MINUTE = 600  # each place in a request counts as a call
FREE_CALLS_A_DAY = 10_000
TERMS = (
    "Open-Meteo's data is CC BY 4.0, so credit it wherever you show it. Its free tier is for non-commercial use, up to "
    f"{FREE_CALLS_A_MINUTE} calls a minute and {FREE_CALLS_A_DAY:,} a day. See https://open-meteo.com/en/terms."
)
VARIABLES = {  # theirs, then ours and the unit that the reply must have
    "wind_speed_10m": ("wind_speed_10m", "m/s"),
    "wind_speed_100m": ("wind_speed_100m", "m/s"),
    "wind_direction_100m": ("wind_direction_100m", "°"),
    "temperature_2m": ("temperature_c", "°C"),
    "relative_humidity_2m": ("humidity_pct", "%"),
    "surface_pressure": ("pressure_hpa", "hPa"),
}
_PATH = "/v1/forecast"
_ARCHIVE_STARTS = {"ecmwf_ifs": datetime(2024, 3, 14, tzinfo=UTC)}
_OTHER_ARCHIVES_START = datetime(2025, 9, 1, tzinfo=UTC)
_LONG_QUOTAS = ("hourly", "daily", "monthly")  # a reply names the quota that is spent; these are too long to wait out

PLACES_AT_ONCE = 50  # keeps a request's URL short
TIMEOUT_SECONDS = 60
_TRIES = 4
_BACK_OFF = tenacity.wait_exponential()  # 1, 2 and 4 seconds
_LONGEST_WAIT_SECONDS = 120  # whatever the server asks for
_LONGEST_REASON = 200  # characters of the server's own words that a message repeats
_LONGEST_DETAIL = 80  # and of what is wrong with a reply


def archive_starts(model: str) -> int:
    """The issue time of a weather model's first run in the archive, in seconds since 1970."""
    return int(_ARCHIVE_STARTS.get(model, _OTHER_ARCHIVES_START).timestamp())


class _HideKey(logging.Filter):
    """httpx logs each request's URL, and the key is part of it."""

    def filter(self, record: logging.LogRecord) -> bool:
        return "apikey=" not in record.getMessage()


logging.getLogger("httpx").addFilter(_HideKey())


class _PassingFault(Exception):
    """A fault that another try may not meet. `wait` is the seconds to leave before it, if a quota sets them."""

    def __init__(self, problem: str, wait: float | None = None):
        super().__init__(problem)
        self.wait = wait


def _seconds_to_wait(state: tenacity.RetryCallState) -> float:
    fault = state.outcome.exception() if state.outcome else None
    if isinstance(fault, _PassingFault) and fault.wait is not None:
        return fault.wait
    return _BACK_OFF(state)


@dataclass
class OpenMeteo:
    """Asks one server for runs.

    Attributes:
        http: The connection.
        url: The server's address, with or without the API's path.
        key: A paying user's key. It reaches no message.
        cell: Open-Meteo's `cell_selection`: "nearest", "land" or "sea".
        hours: How far ahead of its issue a run is wanted.
    """

    http: httpx.Client
    url: str
    key: str | None = field(repr=False)
    cell: str
    hours: int

    def run(self, model: str, issued: int, places: list[Place]) -> pl.DataFrame:
        """One run of a weather model, issued at so many seconds since 1970.

        Returns:
            A row for each place and hour that has wind, with `time` in seconds since 1970, the variables, and `place`
            as a position in `places`. It is empty if the archive lacks this run.

        Raises:
            NetworkError: The server is out of reach or at fault, or a quota is spent.
            InputError: The server refuses what was asked, such as the model or the key, or `url` is not an address.
        """
        try:
            reply = self._ask(self._query(model, issued, places), calls=len(places))
        except _PassingFault as fault:
            raise self._network_error(str(fault)) from None
        if reply is None:
            return pl.DataFrame()
        try:
            rows = _rows_of_reply(reply, len(places))
        except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            detail = f"{type(error).__name__}: {str(error)[:_LONGEST_DETAIL]}"
            raise self._network_error(f"its reply is not as documented ({detail})") from None
        has_wind = pl.any_horizontal(pl.col("^wind_speed.*$").is_not_null())
        is_wanted = pl.col("time").is_between(issued, issued + self.hours * clock.HOUR)
        return rows.filter(has_wind, is_wanted)

    def _query(self, model: str, issued: int, places: list[Place]) -> dict[str, str]:
        query = {
            "latitude": ",".join(f"{latitude:.4f}" for latitude, _ in places),
            "longitude": ",".join(f"{_within_180(longitude):.4f}" for _, longitude in places),
            "run": f"{datetime.fromtimestamp(issued, UTC):%Y-%m-%dT%H:%M}",
            "models": model,
            "hourly": ",".join(VARIABLES),
            "forecast_hours": str(self.hours),
            "wind_speed_unit": "ms",
            "timezone": "GMT",
            "timeformat": "unixtime",
            "cell_selection": self.cell,
        }
        if self.key:
            query["apikey"] = self.key
        return query

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_PassingFault),
        stop=tenacity.stop_after_attempt(_TRIES),
        wait=_seconds_to_wait,
        reraise=True,
    )
    def _ask(self, query: dict[str, str], calls: int) -> Any:
        """The JSON of the reply, or None if the archive lacks the run."""
        if self.url == FREE_URL:
            time.sleep(clock.MINUTE * calls / FREE_CALLS_A_MINUTE)  # keeps within the minute's quota
        response, body = self._get(query)
        reason = str(body.get("reason", "")) if isinstance(body, dict) else ""
        if response.is_success and not reason:
            return body
        if _says_run_is_absent(response.status_code, reason):
            return None
        raise self._error_for(response, reason)

    def _get(self, query: dict[str, str]) -> tuple[httpx.Response, Any]:
        server = self.url.rstrip("/").removesuffix(_PATH)
        try:
            response = self.http.get(server + _PATH, params=query)
            is_json = "json" in response.headers.get("content-type", "")
            return response, response.json() if is_json else {}
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            message = f"{typed('url')}: '{self.url}' is not a server's address. Write it like {FREE_URL}."
            raise InputError(self._without_key(message), argument=typed("url")) from None
        except (httpx.HTTPError, ValueError) as error:
            raise _PassingFault(f"it could not be reached ({type(error).__name__})") from None

    def _error_for(self, response: httpx.Response, reason: str) -> Exception:
        """Whose fault a failed reply is, and whether to try again."""
        status = response.status_code
        problem = f"it answered {status} {reason[:_LONGEST_REASON]}".strip()
        if status == httpx.codes.TOO_MANY_REQUESTS:
            if any(quota in reason.lower() for quota in _LONG_QUOTAS):
                return self._network_error(problem)
            return _PassingFault(problem, wait=_retry_after(response))
        if status >= httpx.codes.INTERNAL_SERVER_ERROR:
            return _PassingFault(problem)
        if response.is_success or status == httpx.codes.REQUEST_TIMEOUT:
            return self._network_error(problem)
        return InputError(f"{self._stopped(problem)} Check the weather model's name, the key and the server's address.")

    def _network_error(self, problem: str) -> NetworkError:
        return NetworkError(self._stopped(problem))

    def _stopped(self, problem: str) -> str:
        problem = self._without_key(problem).rstrip(".")
        return f"Fetching from Open-Meteo stopped: {problem}. What was fetched is kept, and the same command resumes."

    def _without_key(self, text: str) -> str:
        return text.replace(self.key, "***") if self.key else text


def _within_180(longitude: float) -> float:
    """A fleet may count longitudes up to 360, and Open-Meteo takes them from -180 to 180."""
    return (longitude + 180) % 360 - 180


def _says_run_is_absent(status: int, reason: str) -> bool:
    """The reason is like "The requested model run is not available"."""
    is_refusal = status in (httpx.codes.BAD_REQUEST, httpx.codes.NOT_FOUND)
    return is_refusal and "run" in reason.lower() and "available" in reason.lower()


def _retry_after(response: httpx.Response) -> float:
    """The seconds that the server asks us to wait, or else the minute in which its shortest quota renews."""
    asked = response.headers.get("retry-after", "")
    if not asked.isdecimal():
        return clock.MINUTE
    return min(float(asked), _LONGEST_WAIT_SECONDS)


def _rows_of_reply(reply: Any, places: int) -> pl.DataFrame:
    """Answers are matched to places by their order, since their coordinates have been moved to the model's grid."""
    answers = reply if isinstance(reply, list) else [reply]
    tables = []
    for place, answer in zip(range(places), answers, strict=True):
        tables.append(_rows_of_answer(answer).with_columns(place=place))
    return pl.concat(tables)


def _rows_of_answer(answer: dict[str, Any]) -> pl.DataFrame:
    hourly = answer["hourly"]
    columns = {"time": pl.Series(hourly["time"], dtype=pl.Int64)}
    for theirs, (ours, unit) in VARIABLES.items():
        values = pl.Series(np.array(hourly[theirs], np.float32), nan_to_null=True)
        if values.count() and answer["hourly_units"][theirs] != unit:
            raise ValueError(f"{theirs} is in {answer['hourly_units'][theirs]}, not {unit}")
        columns[ours] = values
    return pl.DataFrame(columns)
