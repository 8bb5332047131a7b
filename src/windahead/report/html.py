"""Pages that are one file each, and need no network."""

import base64
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from windahead import arrays
from windahead.io.schema import OPEN_METEO

_GAP = 65535


def render(template: str, **values: Any) -> str:
    pages = Environment(loader=PackageLoader("windahead.report", "assets"), autoescape=True, undefined=StrictUndefined)
    pages.filters["percent"] = lambda share, digits=2: "" if share is None else f"{100 * share:.{digits}f}"
    return pages.get_template(template).render(plotly=get_plotlyjs(), open_meteo=OPEN_METEO, **values)


def packed(shares: np.ndarray) -> str:
    """Shares of capacity as 16-bit ten-thousandths in base64, which is small and quick for a browser to read."""
    return base64.b64encode(
        arrays.fill((shares * 10_000).round().clip(0, _GAP - 1), _GAP).astype("<u2").tobytes()
    ).decode()
