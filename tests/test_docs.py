"""The manual's examples run."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from open_meteo_stand_in import wind
from test_cli import run

from windahead import clock, physics

ROOT = Path(__file__).parents[1]


def blocks(path, language):
    return re.findall(f"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [path for path in sorted((ROOT / "docs").glob("*.md")) if blocks(path, "python")],
    ids=lambda path: path.name,
)
def test_python_examples(page, capsys):
    for block in blocks(page, "python"):
        exec(block, {})
    assert "shape: (" in capsys.readouterr().out


def test_four_commands_lead_from_turbine_exports_to_tomorrows_schedule(tmp_path, open_meteo):
    starts = clock.now() // 600 * 600 - 600 * np.arange(20 * 144, 0, -1)
    (tmp_path / "exports").mkdir()
    for number in range(3):
        speed = wind(starts + 300) + np.random.default_rng(number).normal(0, 0.5, len(starts))
        columns = {
            "Timestamp": clock.datetimes(starts, "Europe/Berlin"),
            "Active power (kW)": 2000 * physics.turbine_curve(speed),
            "Wind speed (m/s)": speed,
        }
        pl.DataFrame(columns).write_csv(
            tmp_path / "exports" / f"T0{number}.csv",
            separator=";",
            decimal_comma=True,
            float_precision=1,
            datetime_format="%d.%m.%Y %H:%M",
        )
    commands = blocks(ROOT / "docs" / "operator.md", "sh")[0].splitlines()
    for command in commands:
        done = run(*shlex.split(command)[1:], cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    schedule = pl.read_csv(tmp_path / "schedule.csv", try_parse_dates=True)
    due = 6 * physics.turbine_curve(wind(schedule["start"].dt.epoch("s").to_numpy() + 450))
    assert len(commands) == 4
    assert timedelta(minutes=-10) < schedule["start"][0] - datetime.now(UTC) < timedelta(hours=25)
    assert f"{schedule['start'][0].astimezone(ZoneInfo('Europe/Berlin')):%R}" == "00:00"
    assert np.abs(schedule["schedule_mw"].to_numpy() - due).mean() < 0.6
