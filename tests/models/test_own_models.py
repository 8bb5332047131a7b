"""Models of a user's own."""

import gc
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import FunctionType, ModuleType

import numpy as np
import polars as pl
import pytest
from helpers import ROOT, assert_same, breeze, frames, hours, numbers, run
from own_models import Blend
from sklearn.base import BaseEstimator

import windahead
from windahead import InputError, ModelError

ORIGIN = datetime(2026, 2, 25, tzinfo=UTC)
TWO_FARMS = frames({"a": breeze(200), "b": breeze(200, 2)})


def answering(answer):
    """A model whose `predict` is `answer(snapshot)`."""

    class Answering(Blend):
        def predict(self, snapshot):
            return answer(snapshot)

    return Answering


@pytest.mark.parametrize(
    ("model", "settings"), [(Blend(0.8), None), (Blend, {"weight": "0.8"}), (Blend(), {"weight": 0.8})]
)
def test_its_mean_reaches_the_table_in_mw_with_quantiles_and_sums(model, settings):
    table = windahead.forecast(windahead.train(TWO_FARMS, "2h", model=model, settings=settings), TWO_FARMS)
    usual = np.mean([breeze(200), breeze(200, 2)])
    a, b = (0.8 * breeze(200, phase)[-1] + 0.2 * usual for phase in (0, 2))
    first = table.filter(time=hours(200)[0])
    means = dict(first.select("unit", "mean_mw").rows())
    assert (means["a"], means["b"], means["total"]) == pytest.approx((a, b, a + b), rel=1e-5)
    assert (first["q10"] < first["q90"]).all()
    assert table["model"][0] == "Blend"


def test_training_leaves_the_users_instance_as_it_was_and_keeps_a_copy():
    blend = Blend()
    model = windahead.train(TWO_FARMS, "2h", model=blend)
    assert vars(blend) == {"weight": 0.5}
    blend.weight = 0
    assert model.recipe.settings.build().weight == 0.5


def test_its_own_quantiles_are_kept_and_its_rows_are_matched_by_farm_and_time():
    def shuffled(snapshot):
        rows = snapshot.future.select("farm", "time", q10=pl.col("last_power") - 0.1, q90=pl.col("last_power") + 0.1)
        return rows.reverse()

    model = windahead.train(TWO_FARMS, "2h", model=answering(shuffled), skip="calibration,short-history")
    row = windahead.forecast(model, TWO_FARMS).filter(unit="b").row(0, named=True)
    last = breeze(200, 2)[-1]
    assert (row["q10"], row["mean_mw"], row["q90"]) == pytest.approx((last - 1, last, last + 1), abs=0.01)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda snapshot: np.zeros(3), "returned 3 rows for the 4 of snapshot.future"),
        (lambda snapshot: None, "returned NoneType"),
        (lambda snapshot: np.zeros((2, 2)), r"an array of shape \(2, 2\)"),
        (lambda snapshot: np.full(4, np.nan), "returned no mean for a at 2026-01"),
        (lambda snapshot: np.full(4, 6.0), "Give shares of capacity"),
        (lambda snapshot: snapshot.future.select(power="last_power"), "returned the columns power"),
        (lambda snapshot: pl.DataFrame({"q0.1": [0.2] * 4, "q0.9": 0.6}), "q0.1. Name quantiles by their percent"),
        (lambda snapshot: pl.DataFrame({"mean": [0.2] * 4, "q90": 0.6}), "two or more quantiles"),
        (lambda snapshot: 1 / 0, "failed with ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_is_a_model_error(answer, message):
    with pytest.raises(ModelError, match=f"Answering.predict .*{message}"):
        windahead.train(TWO_FARMS, "2h", model=answering(answer))


def reachable(root):
    """Every object that can be reached from `root`, other than through code."""
    found, waiting = {}, [root]
    while waiting:
        thing = waiting.pop()
        if id(thing) not in found and not isinstance(thing, type | ModuleType | FunctionType):
            found[id(thing)] = thing
            waiting += gc.get_referents(thing)
    return found.values()


def test_it_is_shown_nothing_from_after_the_origin_and_no_way_to_the_fleet(simulated):
    shown = []

    class Spy(Blend):
        def fit(self, history):
            shown.append((history, history.until, max(history.past["time"].max(), history.examples["time"].max())))
            super().fit(history)

        def predict(self, snapshot):
            shown.append((snapshot, snapshot.origin, snapshot.past["time"].max()))
            assert "power" not in snapshot.future.columns
            assert snapshot.origin >= getattr(self, "latest", snapshot.origin)
            self.latest = snapshot.origin
            return super().predict(snapshot)

    windahead.backtest(simulated, "3h", model=Spy, start=ORIGIN)
    assert max(until for given, until, _ in shown if isinstance(given, windahead.History)) == ORIGIN
    for given, until, latest in shown[:4] + shown[-4:]:
        assert latest <= until
        assert not any(isinstance(thing, windahead.Fleet | np.ndarray) for thing in reachable(given))


def test_a_late_reading_is_null_in_the_past_until_it_has_arrived():
    tables = frames({"a": breeze(200)})
    late = pl.when(time=hours(198)[0]).then(timedelta(hours=5)).otherwise(timedelta(0))
    tables["measurements"] = tables["measurements"].with_columns(received_at=pl.col("time") + late)
    pasts = []
    model = answering(lambda snapshot: pasts.append(snapshot.past) or snapshot.future["last_power"])
    model.lookback = "3h"
    windahead.forecast(windahead.train(tables, "2h", model=model, until=hours(199)[0]), tables, at=hours(199)[0])
    assert pasts[-1]["time"].to_list() == hours(197, 198, 199)
    assert pasts[-1]["power"].to_list() == [
        pytest.approx(breeze(200)[197] / 10),
        None,
        pytest.approx(breeze(200)[199] / 10),
    ]


def test_tune_searches_its_parameters_and_train_takes_the_result(tmp_path):
    found = windahead.tune(TWO_FARMS, "1h", model=Blend, search={"weight": [0.0, 0.5, 1.0]}, out=tmp_path / "tuning")
    assert found.best["settings"] == {"weight": 1.0}  # smooth power is best foretold by the last reading
    assert windahead.train(TWO_FARMS, "1h", model=Blend, tuned=tmp_path / "tuning").settings == {"weight": 1.0}


def test_its_file_loads_only_when_its_class_is_trusted(tmp_path):
    model = windahead.train(TWO_FARMS, "2h", model=Blend, out=tmp_path / "model")
    with pytest.raises(InputError, match=r"trusted=\['own_models.Blend'\]"):
        windahead.load_model(tmp_path / "model")
    loaded = windahead.load_model(tmp_path / "model", trusted=Blend)
    assert (
        numbers(windahead.forecast(loaded, TWO_FARMS)).tolist()
        == numbers(windahead.forecast(model, TWO_FARMS)).tolist()
    )


def test_the_commands_take_a_model_and_a_feature_by_their_entry_points(folder, simulated, tmp_path, monkeypatch):
    package = tmp_path / "mine-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[windahead.models]\nblend = own_models:Blend\nbroken = not_there:Model\n"
        "[windahead.features]\nweekend = own_models:is_weekend\n"
    )
    monkeypatch.setenv("PYTHONPATH", ":".join([str(tmp_path), str(ROOT / "tests"), *sys.path]))
    listed = run("models")
    assert "blend\n  The last reading, drawn towards the fleet's mean.\n    weight=0.5" in listed.stdout
    assert "Importing not_there:Model for 'broken' failed" in listed.stderr

    options = ["--model", "blend", "--set", "weight=0.8", "--features", "weekend", "--horizon", "2h"]
    assert run("train", folder, *options, "--out", tmp_path / "model").returncode == 0
    assert run("forecast", tmp_path / "model", folder, "--out", tmp_path / "forecast.parquet").returncode == 0
    in_python = windahead.forecast(windahead.train(folder, "2h", model=Blend(0.8)), folder)
    assert_same(pl.read_parquet(tmp_path / "forecast.parquet"), in_python, simulated["farms"])


@dataclass
class NoPredict:
    def fit(self, history):
        pass


def test_what_is_not_a_model_is_refused():
    with pytest.raises(InputError, match="model: NoPredict is not a model"):
        windahead.train(TWO_FARMS, "2h", model=NoPredict)
    with pytest.raises(InputError, match="model: this is not a trained model"):
        windahead.forecast(Blend(), TWO_FARMS)


class ByName(BaseEstimator):
    """Forecasts that farm number 1 gains a tenth of capacity in each hour."""

    def fit(self, x, y):
        return self

    def predict(self, x):
        return (0.1 * (x["farm"] == 1) * x["lead_hours"]).to_numpy()


def test_a_regressor_reads_the_features_by_name_with_the_farm():
    tables = frames({"a": breeze(200, peak=4), "b": breeze(200, peak=4)})
    table = windahead.forecast(windahead.train(tables, "2h", model=ByName()), tables)
    a, b = (table.filter(unit=unit)["mean_mw"] for unit in "ab")
    assert (b - a).to_list() == pytest.approx([1, 2], abs=1e-5)
