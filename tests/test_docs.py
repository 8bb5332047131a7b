"""The manual's examples run."""

import inspect
import logging
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import typing
from datetime import UTC, datetime, timedelta
from functools import partial
from types import ModuleType
from zoneinfo import ZoneInfo

import generate
import numpy as np
import polars as pl
import pytest
import uvicorn
from helpers import ROOT, run
from open_meteo_stand_in import wind
from running import as_process

import windahead
from windahead import clock, physics
from windahead.cli.app import app
from windahead.models.nn import trainer
from windahead.simulation.fleet import write_fleet

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ELSEWHERE = ("operator.md", "scale.md")  # below, and in test_ray.py


def blocks(path, language):
    return re.findall(f"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def commands(page):
    """The arguments of each windahead command in a page's examples, those for systemd and cron among them."""
    lines = "".join(blocks(page, "(?:sh|ini|crontab)")).splitlines()
    found = (re.search(r"(?:^|/bin/)windahead (.*?)(?: 2>>.*| +#.*)?$", line) for line in lines)
    return [shlex.split(command[1]) for command in found if command]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with what the examples take for granted."""
    folder = tmp_path_factory.mktemp("examples")
    write_fleet(windahead.simulate(4, 70, step="1h", end="2026-03-01T00:00Z"), folder / "my-fleet")
    for name, horizon in (("intraday", "4h"), ("day-ahead", "36h")):
        windahead.train(folder / "my-fleet", horizon, model="power-curve", out=folder / f"{name}.windahead")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in ELSEWHERE], ids=lambda page: page.name)
def test_examples_run(page, desk, tmp_path, monkeypatch, capsys, open_meteo):
    """Other tests cover training and listening, so networks keep their first weights, and a service only starts."""
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    monkeypatch.setattr(clock, "now", lambda: int(datetime(2026, 3, 1, 0, 5, tzinfo=UTC).timestamp()))
    monkeypatch.setattr(trainer, "train", lambda loss, jobs, *_: [net for net, _ in jobs])
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    monkeypatch.setattr(
        socket, "create_server", partial(lambda create, address, **_: create((address[0], 0)), socket.create_server)
    )
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(logging.getLogger("windahead"), "handlers", [])
    for command in commands(page):
        assert not app(command, standalone_mode=False), command
    for block in blocks(page, "python"):
        monkeypatch.setitem(sys.modules, "example", script := ModuleType("example"))
        exec(block, vars(script))
        assert "shape: (" in capsys.readouterr().out


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on the PATH")
def test_the_requests_in_the_service_page_work(desk, tmp_path):
    lines = [line for block in blocks(ROOT / "docs" / "service.md", "sh") for line in block.splitlines()]
    fleet = shutil.copytree(desk / "my-fleet", tmp_path / "fleet")
    with as_process(fleet, desk / "intraday.windahead", "--follow-readings", "--wait", "0m") as client:
        stored, forecast = (
            subprocess.check_output(
                [*shlex.split(line.replace("8000", str(client.base_url.port))), "-s", "--noproxy", "*"], text=True
            )
            for line in lines
            if line.startswith("curl")
        )
    assert '"stored":1' in stored
    assert forecast.splitlines()[1].startswith("2026-03-01T01:00:00+00:00,2026-03-01T02:00:00+00:00,total")


def test_a_model_of_ones_own_takes_under_30_lines_and_a_feature_under_10_and_both_keep_the_contract(monkeypatch):
    model_example = blocks(ROOT / "docs" / "own-models.md", "python")[0]
    feature_example = blocks(ROOT / "docs" / "features.md", "python")[1]
    assert len(model_example.splitlines()) < 30
    assert len(feature_example.splitlines()) < 10
    monkeypatch.setitem(sys.modules, "example", script := ModuleType("example"))
    exec(model_example.partition("fleet =")[0] + feature_example.partition("print(")[0], vars(script))
    assert windahead.check_model(script.FadingError, features=[script.wind_power_density], farms=[3]).height == 10


def test_the_generated_pages_are_up_to_date():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, f"Run python docs/generate.py for {path.name}"


@pytest.mark.parametrize("name", [name for name in windahead.__all__ if name.islower()])
def test_a_public_function_types_and_describes_each_argument(name):
    function = getattr(windahead, name)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert parameter.annotation not in (parameter.empty, typing.Any)
        assert f"\n    {parameter.name}: " in inspect.getdoc(function)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
            assert path.exists(), (page, target)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                page,
                anchor,
            )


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
    for command in (steps := commands(ROOT / "docs" / "operator.md")):
        done = run(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    schedule = pl.read_csv(tmp_path / "schedule.csv", try_parse_dates=True)
    due = 6 * physics.turbine_curve(wind(schedule["start"].dt.epoch("s").to_numpy() + 450))
    assert len(steps) == 4
    assert timedelta(minutes=-10) < schedule["start"][0] - datetime.now(UTC) < timedelta(hours=25)
    assert f"{schedule['start'][0].astimezone(ZoneInfo('Europe/Berlin')):%R}" == "00:00"
    assert np.abs(schedule["schedule_mw"].to_numpy() - due).mean() < 0.6
