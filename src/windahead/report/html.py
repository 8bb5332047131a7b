"""Pages that are one file each, and need no network."""

import base64

import numpy as np
from jaxtyping import Int

from windahead import arrays, clock
from windahead.io.schema import OPEN_METEO

MINUTE_FORMAT = "%Y-%m-%d %H:%M"

# `rows` in assets/charts.js reads packed numbers with the same two constants.
_PACKED_ONE = 10_000
_PACKED_GAP = 65535


def render(template: str, **values: object) -> str:
    """Fill a template in assets/ with `values`, which are escaped. Plotly's script goes into the page itself."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # slow to import, and only pages need them
    from plotly.offline import get_plotlyjs

    pages = Environment(loader=PackageLoader("windahead.report", "assets"), autoescape=True, undefined=StrictUndefined)
    pages.filters["percent"] = percent
    return pages.get_template(template).render(plotly=get_plotlyjs(), open_meteo=OPEN_METEO, **values)


def percent(share: float | None, digits: int = 2) -> str:
    """A share in %, without the sign. None is blank."""
    return "" if share is None else f"{100 * share:.{digits}f}"


def packed(shares: np.ndarray) -> str:
    """Shares of capacity as 16-bit ten-thousandths in base64, which is small and quick for a browser to read.

    NaN is a gap. Values are clipped to what fits, from 0 to about 6.55.
    """
    whole = (shares * _PACKED_ONE).round().clip(0, _PACKED_GAP - 1)
    little_endian = arrays.fill(whole, _PACKED_GAP).astype("<u2")
    return base64.b64encode(little_endian.tobytes()).decode()


def local_times(instants: Int[np.ndarray, " time"], zone: str) -> list[str]:
    """Instants as the clocks of `zone` show them, for a chart's axis."""
    times = clock.datetimes(instants, zone)
    return times.dt.to_string(MINUTE_FORMAT).to_list()
