"""Checks on public data, which is not part of the project. They skip where it is absent."""

import json
import subprocess
import sys

import polars as pl
import pytest
from helpers import DATA, ROOT, assert_same
from running import archived

import windahead

pytestmark = pytest.mark.skipif(not (DATA / "fleets").is_dir(), reason="the public fleets are not here")


def documented_scores(case, model):
    """A row of the table of accuracy in docs/benchmarks.md, by its headings. Only a case's first row names the case."""
    page = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    table = page[page.index("| Case | Model | Farm RMSE |") :].partition("\n\n")[0]
    headings, _, *rows = (line.split("|")[1:-1] for line in table.splitlines())
    current_case = None
    for entries in rows:
        row = {heading.strip(): entry.strip() for heading, entry in zip(headings, entries, strict=True)}
        current_case = row["Case"] or current_case
        if (current_case, row["Model"]) == (case, model):
            return row
    raise AssertionError(f"docs/benchmarks.md has no row for {model} on {case}")


def test_a_schedule_costs_less_than_the_mean_at_unequal_prices():
    span = {"start": "2010-09-01", "end": "2010-12-29", "preset": "fast"}
    costs = windahead.backtest(DATA / "fleets" / "gefcom2012", gate="12:00", shortfall=3, surplus=1, **span).judgements[
        "costs"
    ]
    assert costs.filter(model="fleetnet").select(pl.col("schedule_cost") < pl.col("mean_cost"))[:, 0].all()


def test_an_independent_scorer_agrees_and_fleetnet_beats_the_best_peer(tmp_path):
    span = {"start": "2022-08-01T00:00Z", "end": "2022-10-30T00:00Z"}
    result = windahead.backtest(DATA / "fleets" / "longyuan", "4h", **span, out=tmp_path)
    command = [sys.executable, DATA / "score.py", "longyuan-4h", tmp_path / "forecasts.parquet", "fleetnet"]
    theirs, ours = json.loads(subprocess.check_output(command)), result.summary.filter(model="fleetnet").to_dicts()[0]
    for name in ("farm_rmse", "farm_pinball", "total_rmse"):
        assert ours[name] == pytest.approx(theirs[name], abs=1e-5)
    peer = documented_scores("longyuan-4h", "LightGBM")
    assert ours["farm_rmse"] < float(peer["Farm RMSE"])
    assert ours["farm_pinball"] < float(peer["Farm pinball"])


def test_a_replay_of_real_readings_equals_the_backtest(tmp_path):
    """A day of it. `benchmarks/run service replay` does two weeks."""
    fleet, span = DATA / "fleets" / "taiwan", {"start": "2025-11-01T06:00Z", "end": "2025-11-02T02:00Z"}
    result = windahead.backtest(fleet, "4h", every="10m", **span, preset="fast", settings={"steps": 25})
    windahead.save_model(result.models[0], tmp_path / "model")
    windahead.serve(fleet, tmp_path / "model", replay=True, once=True, retrain=None, **span, out=tmp_path / "copy")
    assert_same(
        archived(tmp_path / "copy").filter(level="farm"), result.forecasts.filter(level="farm"), result.fleet.farms
    )
