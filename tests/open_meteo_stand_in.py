"""A local server that answers as the documentation of Open-Meteo's Single Runs API says that it does."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np

OTHERS = {
    "wind_direction_100m": (270, "°"),
    "temperature_2m": (10, "°C"),
    "relative_humidity_2m": (70, "%"),
    "surface_pressure": (1000, "hPa"),
}


def wind(seconds):
    return 7 + 4 * np.sin(np.asarray(seconds) / 40_000)


def answer(query, latitude):
    """Speeds are in km/h unless m/s is asked for, coordinates move to a grid, and each run ends in nulls."""
    run = int(datetime.fromisoformat(query["run"]).replace(tzinfo=UTC).timestamp())
    times = run + 3600 * np.arange(int(query["forecast_hours"]))
    factor, unit = (1, "m/s") if query.get("wind_speed_unit") == "ms" else (3.6, "km/h")
    hourly, units = {}, {}
    for name in query["hourly"].split(","):
        values, units[name] = OTHERS.get(name, (factor * (wind(times) + latitude - 50), unit))
        hourly[name] = [*np.broadcast_to(values, times.shape)[:-2].tolist(), None, None]
    hourly["time"] = times.tolist() if query.get("timeformat") == "unixtime" else [query["run"]] * len(times)
    return {
        "latitude": round(latitude),
        "longitude": 0,
        "utc_offset_seconds": 0,
        "hourly_units": units,
        "hourly": hourly,
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.queries.append(query)
        self.server.released.wait(60)
        places = [answer(query, float(latitude)) for latitude in query["latitude"].split(",")]
        for hourly in (place["hourly"] for place in places if self.server.nulls):
            hourly |= {name: [None] * len(hourly["time"]) for name in hourly if name.startswith("wind")}
        status, reason = self.server.troubles.pop(len(self.server.queries), (200, None))
        body = {"error": True, "reason": reason} if reason else places if len(places) > 1 else places[0]
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """The server. `troubles` maps a request's number, from 1, to a status and a reason.

    With `nulls` it gives no wind, and it answers only once `released` is set.
    """
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.queries, server.troubles, server.url = [], {}, f"http://127.0.0.1:{server.server_port}"
        server.nulls, server.released = False, threading.Event()
        server.released.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
