"""A fleet in a notebook."""

import subprocess
import sys
from datetime import datetime

import pytest
from helpers import frames

from windahead import InputError, load_fleet


def test_the_summary_gives_the_facts_and_shows_names_as_text():
    page = load_fleet(frames({"<b>a</b>": [1, 2, 3], "b": [4, 5, 6]}))._repr_html_()
    assert (
        "Farms: 2, with 20.0 MW in all. Readings every 1h, ending from 2026-01-01 00:00Z to 2026-01-01 02:00Z" in page
    )
    assert "<td>&lt;b&gt;a&lt;/b&gt;</td>" in page
    assert "<b>a" not in page


def test_the_figure_sums_the_readings_that_there_are_on_the_fleets_clock():
    fleet = load_fleet(frames({"a": [1, None, None, 4], "b": [5, 6, None, 8]}, timezone="Europe/Berlin"))
    measured, capacity = fleet.plot().data
    assert (measured.y, capacity.y) == ((6, 6, None, 12), (20, 20))
    assert measured.x[0] == datetime(2026, 1, 1, 1)
    assert fleet.plot("a").data[0].y == (1, None, None, 4)
    with pytest.raises(InputError, match="farm: 'c' is not in the fleet, which has a, b"):
        fleet.plot("c")


def test_a_long_history_is_drawn_as_means():
    figure = load_fleet(frames({"a": [1, 3] * 1500 + [7]})).plot()  # 3,001 steps, in spans of two
    assert figure.data[0].y == (2,) * 1500 + (7,)
    assert figure.layout.title.text.endswith("means over 2h")


def test_plotly_is_imported_only_to_draw():
    script = (
        "import sys, windahead\n"
        "windahead.load_fleet(windahead.simulate(1, 2))._repr_html_()\n"
        "assert 'plotly' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
