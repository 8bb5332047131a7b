"""Tuning, intervals and the papers' claims."""

import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import windahead
from windahead import InputError
from windahead.evaluation import runner, significance
from windahead.evaluation.papers.claims import comparison
from windahead.evaluation.significance import Estimate

SEARCH = {"model": "lightgbm", "search": {"rounds": [1, 2, 40]}, "settings": {"rows": 3000}, "until": "2026-02-15"}


def test_a_search_resumes_after_an_interruption_and_train_takes_its_result(simulated, tmp_path, monkeypatch):
    calls = []

    def run(arrangement, checkpoints, run=runner.run):
        calls.append(arrangement.recipes[0].settings.rounds)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return run(arrangement, checkpoints)

    monkeypatch.setattr(runner, "run", run)
    with pytest.raises(KeyboardInterrupt):
        windahead.tune(simulated, **SEARCH, out=tmp_path)
    result = windahead.tune(simulated, **SEARCH, out=tmp_path)
    assert (calls[1], sorted(set(calls)), len(calls)) == (calls[2], [1, 2, 40], 4)
    assert result.trials["rounds"].to_list() == ["40", "2", "1"]
    assert json.loads((tmp_path / "best.json").read_text())["settings"] == {"rows": 3000, "rounds": 40}
    model = windahead.train(simulated, tuned=tmp_path, settings={"rows": 2000})
    assert (model.name, model.settings["rounds"], model.settings["rows"]) == ("lightgbm", 40, 2000)
    with pytest.raises(InputError, match="tuned on data up to 2026-02-15"):
        windahead.backtest(simulated, tuned=tmp_path, start="2026-02-10")
    with pytest.raises(InputError, match="another search, with other horizon"):
        windahead.tune(simulated, "5h", **SEARCH, out=tmp_path)


def test_a_search_sees_nothing_of_the_test_period(simulated):
    later = pl.col("time") > datetime(2026, 2, 15, tzinfo=UTC)
    spoiled = simulated["measurements"].with_columns(power_mw=pl.when(later).then(0.0).otherwise("power_mw"))
    first, second = (
        windahead.tune(fleet, **SEARCH, trials=1) for fleet in (simulated, simulated | {"measurements": spoiled})
    )
    assert first.best == second.best


def test_the_papers_grid(simulated):
    result = windahead.tune(
        simulated, model="informer", search="paper", trials=1, settings={"steps": 1, "layers": 2, "width": 4}
    )
    assert result.best["settings"]["heads"] in (8, 10, 16)
    assert result.best["settings"]["decoder_layers"] == 2


def test_a_bootstrap_interval_matches_theory_and_widens_when_errors_last():
    values = np.random.default_rng(0).normal(size=2400)

    def width(values, hours):
        estimate = significance.bootstrap(np.arange(2400) * hours * 3600, 3600, lambda drawn: drawn @ values / 2400)
        return estimate.high - estimate.low

    assert width(values, 72) == pytest.approx(2 * 1.96 / 2400**0.5, rel=0.1)
    assert width(values[:200].repeat(12), 1) == pytest.approx(2 * 1.96 / 200**0.5, rel=0.3)
    assert np.isnan(significance.bootstrap(np.arange(9) * 3600, 3600, lambda drawn: drawn.sum(1)).low)


def test_half_the_errors_are_a_gain_of_one_half():
    errors = np.random.default_rng(0).normal(size=(50, 3, 2))
    assert significance.gain(np.arange(50) * 86400, 3600, errors / 2, errors) == Estimate(0.5, 0.5, 0.5)


@pytest.mark.parametrize(
    ("paper", "low", "high", "verdict"),
    [
        (0.29, 0.2, 0.4, "holds"),
        (0.29, 0.01, 0.1, "holds, but by less"),
        (0.29, -0.1, 0.1, "does not hold"),
        (None, -0.1, 0.1, "not shown"),
        (None, -0.2, -0.1, "does not hold"),
    ],
)
def test_verdicts(paper, low, high, verdict):
    assert comparison("", paper, Estimate((low + high) / 2, low, high))["verdict"] == verdict


@pytest.mark.parametrize(
    ("paper", "claim", "models", "score"),
    [
        ("stan", "Clusters beat the direct total by", ("stan@cluster", "stan@total"), "total_rmse"),
        ("msin", "msin beats informer by", ("msin", "informer"), "farm_rmse"),
    ],
)
def test_claims_rest_on_the_backtest(simulated, tmp_path, paper, claim, models, score):
    result = windahead.reproduce(
        paper, simulated, quick=True, clusters=2, settings={"steps": 25, "width": 8}, out=tmp_path
    )
    own, rival = (result.backtest.summary.filter(model=model)[score].item() for model in models)
    written = pl.read_csv(tmp_path / "claims.csv").filter(claim=claim)
    assert written["ours"].item() == pytest.approx(1 - own / rival, abs=1e-5)
    assert written["simulated"].item()
