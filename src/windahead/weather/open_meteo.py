"""A client for Open-Meteo's Single Runs API, which keeps each run apart, so that a backtest on it cannot leak."""

import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx
import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError

FREE_URL = "https://single-runs-api.open-meteo.com"
CUSTOMER_URL = "https://customer-single-runs-api.open-meteo.com"
FREE_CALLS_A_MINUTE, FREE_CALLS_A_DAY = 600, 10_000
PLACES_AT_ONCE = 50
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
_TRIES = 4


def archive_starts(model: str) -> int:
    return int(datetime(*((2024, 3, 14) if model == "ecmwf_ifs" else (2025, 9, 1)), tzinfo=UTC).timestamp())


class _HideKey(logging.Filter):
    """httpx logs each request's URL, and the key is part of it."""

    def filter(self, record: logging.LogRecord) -> bool:
        return "apikey=" not in record.getMessage()


logging.getLogger("httpx").addFilter(_HideKey())


@dataclass
class OpenMeteo:
    http: httpx.Client
    url: str
    key: str | None = field(repr=False)
    cell: str
    hours: int

    def run(self, model: str, issued: int, places: list[tuple[float, float]]) -> pl.DataFrame:
        """Rows for each place, numbered by its position, where it gives wind. Empty if the archive lacks this run."""
        query = {
            "latitude": ",".join(f"{north:.4f}" for north, _ in places),
            "longitude": ",".join(f"{(east + 180) % 360 - 180:.4f}" for _, east in places),
            "run": f"{datetime.fromtimestamp(issued, UTC):%Y-%m-%dT%H:%M}",
            "models": model,
            "hourly": ",".join(VARIABLES),
            "forecast_hours": str(self.hours),
            "wind_speed_unit": "ms",
            "timezone": "GMT",
            "timeformat": "unixtime",
            "cell_selection": self.cell,
        }
        reply = self._get(query | ({"apikey": self.key} if self.key else {}), len(places))
        if reply is None:
            return pl.DataFrame()
        try:
            answers = zip(range(len(places)), reply if isinstance(reply, list) else [reply], strict=True)
            rows = pl.concat([_rows(answer).with_columns(place=place) for place, answer in answers])
        except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise self._failure(f"its reply is not as documented ({type(error).__name__}: {str(error)[:80]})") from None
        filled = pl.any_horizontal(pl.col("^wind_speed.*$").is_not_null())
        return rows.filter(filled, pl.col("time").is_between(issued, issued + self.hours * clock.HOUR))

    def _get(self, query: dict[str, str], calls: int) -> Any:
        for attempt in range(_TRIES):
            wait = 2.0**attempt
            try:
                if self.url == FREE_URL:
                    time.sleep(60 * calls / FREE_CALLS_A_MINUTE)
                response = self.http.get(
                    f"{self.url.rstrip('/').removesuffix('/v1/forecast')}/v1/forecast", params=query
                )
                body = response.json() if "json" in response.headers.get("content-type", "") else {}
            except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
                problem = f"it could not be reached ({type(error).__name__})"
            else:
                reason = str(body.get("reason", "")) if isinstance(body, dict) else ""
                if response.is_success and not reason:
                    return body
                if response.status_code in (400, 404) and "run" in reason.lower() and "available" in reason.lower():
                    return None
                problem = f"it answered {response.status_code} {reason[:200]}".strip()
                if response.status_code == 429 and not any(
                    word in reason.lower() for word in ("daily", "hourly", "monthly")
                ):
                    wait = (
                        min(float(after), 120) if (after := response.headers.get("retry-after", "")).isdecimal() else 60
                    )
                elif response.status_code < 500:
                    break
            if attempt + 1 < _TRIES:
                time.sleep(wait)
        raise self._failure(problem)

    def _failure(self, problem: str) -> InputError:
        problem = problem.replace(self.key, "***") if self.key else problem
        return InputError(
            f"Fetching from Open-Meteo stopped: {problem}. What was fetched is kept, and the same command resumes."
        )


def _rows(answer: dict[str, Any]) -> pl.DataFrame:
    hourly, columns = answer["hourly"], {}
    for theirs, (ours, unit) in VARIABLES.items():
        columns[ours] = pl.Series(np.array(hourly[theirs], np.float32), nan_to_null=True)
        if columns[ours].count() and answer["hourly_units"][theirs] != unit:
            raise ValueError(f"{theirs} is in {answer['hourly_units'][theirs]}, not {unit}")
    return pl.DataFrame({"time": pl.Series(hourly["time"], dtype=pl.Int64), **columns})
