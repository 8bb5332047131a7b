import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, frames, hours

import windahead
from windahead.evaluation.losses import lost_energy
from windahead.fleet.fleet import END_OF_TIME
from windahead.products.units import Units


def test_lost_energy_by_hand():
    """A farm of 10 MW, forecast at 6 MW. Hour by hour it loses:

    nothing; 2 to turbines out; 6 to a stop; 3 to a limit; nothing under a limit that does not bind;
    3 to turbines out and 2 to a limit; and what nobody can tell, in a stop without a forecast.
    """
    tables = frames({"a": [5, 2, 0, 3, 1, 1, 0]})
    plant = {"available_mw": [10, 5, 0, 10, 10, 5, 0], "limit_mw": [None, None, None, 3, 3, 1, None]}
    fleet = windahead.load_fleet(tables | {"measurements": tables["measurements"].hstack(pl.DataFrame(plant))})
    possible_mw = np.array([6, 6, 6, 6, 6, 6, np.nan])[:, None]
    table = lost_energy(fleet, Units.of(fleet), T0 + HOUR * np.arange(7), possible_mw, END_OF_TIME)
    _, _, start, end, *figures = table.filter(unit="total").row(0)
    assert [start, end] == hours(-1, 6)
    assert figures == pytest.approx([12, 11, 5, 1])


def test_a_backtest_reports_what_a_stop_took(tmp_path):
    power = [4 + hour % 2 for hour in range(100)]
    power[80:90] = [0] * 10
    start, end, announced_at = hours(79, 89, 0)
    outage = pl.DataFrame([{"farm": "a", "start": start, "end": end, "available_mw": 0, "announced_at": announced_at}])
    fleet = frames({"a": power}, outages=outage)
    windahead.backtest(fleet, "4h", model="climatology", start=hours(70)[0], every="3h", out=tmp_path / "out")
    lost = pl.read_csv(tmp_path / "out" / "lost_energy.csv").filter(unit="a")
    assert lost["outage_mwh"].item() == pytest.approx(45, rel=0.02)
    assert "Lost energy" in (tmp_path / "out" / "report.html").read_text()
