"""The commands, run as a user runs them."""

import json
import subprocess
import sys

import polars as pl
import pytest
from helpers import frames, run

import windahead
from windahead.models.registry import MODELS


def test_the_demo_says_that_it_is_simulated_and_where_the_report_is(tmp_path):
    done = run("demo", "--farms", 2, "--days", 12, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Simulated" in done.stdout
    report = next(line for line in done.stdout.splitlines() if line.startswith("Report: ")).removeprefix("Report: ")
    assert "Simulated data" in (tmp_path / report).read_text()
    assert pl.read_csv(tmp_path / "windahead-demo" / "forecast.csv")["simulated"].all()


def test_the_demo_leaves_other_folders_alone(tmp_path):
    (tmp_path / "farms.csv").write_text("mine")
    assert "is not empty" in run("demo", tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_train_forecast_and_backtest(folder, tmp_path):
    common = ["--horizon", "3h", "--model", "power-curve"]
    assert run("train", folder, *common, "--until", "2026-02-20", "--out", "m", cwd=tmp_path).returncode == 0
    assert json.loads((tmp_path / "m.settings.json").read_text())["until"] == "2026-02-20 00:00Z"
    assert (
        "Simulated total in MW"
        in run("forecast", "m", folder, "--at", "2026-02-20", "--out", "f.parquet", cwd=tmp_path).stdout
    )
    done = run("backtest", folder, *common, "--from", "2026-02-20", "--to", "2026-02-20", "--out", "b", cwd=tmp_path)
    assert "persistence" in done.stdout
    assert {path.name for path in (tmp_path / "b").iterdir()} > {"scores.csv", "report.html", "settings.json"}
    assert pl.read_parquet(tmp_path / "b" / "forecasts.parquet").equals(pl.read_parquet(tmp_path / "f.parquet"))


def test_a_gate_a_schedule_ramps_and_scenarios(folder, tmp_path):
    assert (
        "1d13h ahead"
        in run("train", folder, "--gate", "12:00", "--model", "power-curve", "--out", "m", cwd=tmp_path).stdout
    )
    assert "in 48 rows" in run("schedule", "m", folder, "--step", "30m", "--out", "s.xlsx", cwd=tmp_path).stdout
    assert "probability in % of a ramp" in run("ramps", "m", folder, "--out", "r.csv", cwd=tmp_path).stdout
    run("forecast", "m", folder, "--scenarios", 7, "--out", "f.csv", cwd=tmp_path)
    assert pl.read_csv(tmp_path / "f-scenarios.csv").height == 7 * pl.read_csv(tmp_path / "f.csv").height
    assert "cluster-1" in run("clusters", folder).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--horizon", "soon"], "--horizon: 'soon' is not a duration"),
        (["--horizon", "2mo"], "up to 31d"),
        (["--horizon", "4h", "--from", "2030-01-01"], "No origin lies between"),
        (["--horizon", "4h", "--from", "2020-01-01"], "Only 0 usable time steps"),
        (["--horizon", "4h", "--set", "steps"], "--set: 'steps' has no value"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(folder, tmp_path, options, message):
    done = run("backtest", folder, "--model", "persistence", *options, "--out", tmp_path / "out")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_models_are_listed_with_their_settings():
    listed = run("models").stdout
    assert all(f"{name}\n" in listed for name in MODELS)
    assert "weight_decay=" in listed


def test_help_needs_no_heavy_library():
    code = "import sys, windahead.cli.app; print({'jax', 'polars', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_names_stay_text_in_spreadsheets(tmp_path):
    names = ["=1+1", "{=1+1}", "風車, 1"]
    fleet = frames({name: [1, 2] * 30 for name in names})
    model = windahead.train(fleet, "1h", model="persistence")
    for suffix in ("csv", "xlsx"):
        windahead.forecast(model, fleet, out=tmp_path / f"f.{suffix}")
    assert pl.read_csv(tmp_path / "f.csv")["unit"].to_list() == ["'=1+1", *names[1:], "cluster-1", "total"]
    assert pl.read_excel(tmp_path / "f.xlsx")["unit"].to_list() == [*names, "cluster-1", "total"]
