"""Models of a user's own."""

import gc
import sys
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import FunctionType, ModuleType
from typing import ClassVar

import lightgbm
import numpy as np
import polars as pl
import pytest
from helpers import ROOT, assert_same, breeze, frames, hours, numbers, run
from own_models import Blend
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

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
        (lambda snapshot: pl.DataFrame({"p10": [0.2] * 4, "p90": 0.6}), "p10, which may be high or low"),
        (lambda snapshot: pl.DataFrame({"q10": [0.6] * 4, "q90": 0.2}), "a q10 above its q90"),
        (lambda snapshot: np.full(4, -6.0), "Give shares of capacity"),
        (lambda snapshot: snapshot.future.sort("time").select("time", mean="last_power"), "in another order"),
        (lambda snapshot: snapshot.future.to_pandas().sort_values("time")["last_power"], "in another order"),
        (lambda snapshot: 1 / 0, "failed with ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_is_a_model_error(answer, message):
    with pytest.raises(ModelError, match=f"Answering.predict .*{message}"):
        windahead.train(TWO_FARMS, "2h", model=answering(answer))


def test_a_tail_beyond_capacity_is_not_taken_for_mw():
    model = answering(lambda snapshot: snapshot.future.select(q1=-2.5, q50="last_power", q99=2.5))
    assert (
        windahead.forecast(windahead.train(TWO_FARMS, "2h", model=model), TWO_FARMS).filter(unit="a")["q90"].max() <= 10
    )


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


@pytest.mark.parametrize(
    "answer",
    [
        lambda snapshot: snapshot.future.lazy().select(Mean="last_power"),
        lambda snapshot: snapshot.future.to_pandas()["last_power"],
        lambda snapshot: snapshot.future.to_pandas().set_index(["time", "farm"]).sort_index()["last_power"],
        lambda snapshot: snapshot.future["last_power"].to_list(),
    ],
    ids=["lazy", "pandas", "indexed", "list"],
)
def test_other_forms_of_an_answer(answer):
    table = windahead.forecast(windahead.train(TWO_FARMS, "2h", model=answering(answer)), TWO_FARMS)
    assert table.filter(unit="b")["mean_mw"].to_list() == pytest.approx([breeze(200, 2)[-1]] * 2)


class OnTheClass(Blend):
    learnt: ClassVar = {}

    def fit(self, history):
        self.learnt["usual"] = history.past["power"].mean()

    def predict(self, snapshot):
        return np.full(snapshot.future.height, self.learnt["usual"])


def test_what_is_defined_on_the_class_is_not_shared_between_models_and_is_saved(tmp_path):
    tables = frames({"a": breeze(200, peak=2) + breeze(200)})
    early = windahead.train(tables, "2h", model=OnTheClass, until=hours(199)[0], out=tmp_path / "model")
    windahead.train(tables, "2h", model=OnTheClass)
    assert OnTheClass.learnt == {}
    for model in (early, windahead.load_model(tmp_path / "model", trusted=OnTheClass)):
        table = windahead.forecast(model, tables, skip="states")  # which would follow the farm's growth
        assert table["mean_mw"][0] == pytest.approx(np.mean(breeze(200, peak=2)))


KEPT = {
    "time": lambda history: (history.until, history.step),
    "booster": lambda history: lightgbm.train({"verbose": -1}, lightgbm.Dataset(np.eye(3), [0, 1, 2]), 1),
    "lightgbm": lambda history: lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).fit(np.eye(3), [0, 1, 2]),
    "categories": lambda history: HistGradientBoostingRegressor(max_iter=1, categorical_features=[0]).fit(
        np.eye(3), [0, 1, 2]
    ),
    "frame": lambda history: history.farms,
    "numbered": lambda history: {1: 0.5, 2: [0.1]},
}
LOST = {
    "flags": lambda history: {True: 1, False: 2},
    "pairs": lambda history: {("a", 1): 0.5},
    "deque": lambda history: deque([1, 2]),
    "pandas": lambda history: history.farms.to_pandas(),
}


@dataclass
class Keeping(Blend):
    what: str = ""

    def fit(self, history):
        self.usual = 0.5
        self.kept = (KEPT | LOST)[self.what](history)


@pytest.mark.parametrize("what", KEPT)
def test_the_usual_attributes_load_when_the_class_alone_is_trusted(what, tmp_path):
    model = windahead.train(TWO_FARMS, "1h", model=Keeping(what=what), out=tmp_path / "model")
    loaded = windahead.load_model(tmp_path / "model", trusted=Keeping)
    assert repr(loaded.model.fitted.kept).partition(" at 0x")[0] == repr(model.model.fitted.kept).partition(" at 0x")[0]


@pytest.mark.parametrize("what", LOST)
def test_an_attribute_that_would_not_load_as_it_is_is_named(what, tmp_path):
    with pytest.raises(ModelError, match=r"^Keeping cannot be saved, since its attribute kept would not load"):
        windahead.train(TWO_FARMS, "1h", model=Keeping(what=what), out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


class Capped(Blend):
    def __init__(self, weight=1.0, bounds=(0, 1), cap=None):
        self.weight, self.bounds, self.cap = weight, bounds, cap

    def predict(self, snapshot):
        return super().predict(snapshot).clip(*self.bounds).clip(upper_bound=self.cap)


def test_settings_of_any_kind_come_through_text_and_tuning_as_they_were(tmp_path):
    from_text = windahead.train(TWO_FARMS, "1h", model=Capped, settings={"cap": "0.9", "bounds": "0.1, 0.5"})
    assert vars(from_text.model.blank) == {"weight": 1, "bounds": (0.1, 0.5), "cap": 0.9}

    search = {"cap": [None, 0.3], "bounds": [(0, 0.4), (0, 0.9)]}
    found = windahead.tune(TWO_FARMS, "1h", model=Capped(weight=0.9), search=search, out=tmp_path / "tuning")
    assert found.trials.select("cap", "bounds").n_unique() == 4
    tuned = windahead.train(TWO_FARMS, "1h", model=Capped, tuned=tmp_path / "tuning")
    assert vars(tuned.model.blank) == {"weight": 0.9, "bounds": (0, 0.9), "cap": None}
    with pytest.raises(InputError, match=r"holds the settings of Capped\. Give that model too"):
        windahead.train(TWO_FARMS, "1h", tuned=tmp_path / "tuning")


def test_an_instance_that_converts_a_parameter_is_not_made_again_from_it():
    class InPercent(Blend):
        def __init__(self, weight=50, other=1):
            self.weight, self.other = weight / 100, other

    with pytest.raises(InputError, match="does not keep weight as it was given"):
        windahead.train(TWO_FARMS, "1h", model=InPercent(80), settings={"other": 2})


def test_a_search_does_not_resume_once_the_code_has_been_edited(tmp_path):
    def tuned_with(source):
        exec(
            f"class Mine(Blend):\n    def predict(self, snapshot):\n        return {source}", scope := {"Blend": Blend}
        )
        return windahead.tune(TWO_FARMS, "1h", model=scope["Mine"], search={"weight": [1]}, out=tmp_path / "tuning")

    assert tuned_with("snapshot.future['last_power']").best == tuned_with("snapshot.future['last_power']").best
    with pytest.raises(InputError, match="another search, with other code of your own"):
        tuned_with("0 * snapshot.future['last_power']")


def test_a_regressors_parameters_can_be_tuned(tmp_path):
    search = {"estimator__alpha": np.array([1e9, 0.1])}
    found = windahead.tune(TWO_FARMS, "1h", model=Ridge(), search=search, out=tmp_path / "tuning")
    assert found.best["settings"] == {"estimator__alpha": 0.1}
    model = windahead.train(TWO_FARMS, "1h", model=Ridge(), tuned=tmp_path / "tuning")
    assert model.model.estimator.alpha == model.recipe.settings.build().alpha == 0.1
    assert list(model.settings) == ["estimator", "rows", "scaled", "estimator__alpha"]


def test_a_label_gives_a_class_its_level():
    model = windahead.train(TWO_FARMS, "1h", model={"mine@total": Blend})
    assert (model.level, model.recipe.level) == ("total", "total")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: windahead.tune(TWO_FARMS, model=Blend, search={"weight": "13"}), "give weight a list of values"),
        (lambda: windahead.tune(TWO_FARMS, model=Blend, search=["weight"]), "nothing to search for Blend"),
        (lambda: windahead.train(TWO_FARMS, skip=True), "there is no step 'true'"),
        (lambda: windahead.train(TWO_FARMS, settings=["steps=2"]), "is not a mapping"),
        (lambda: windahead.backtest(TWO_FARMS, model={"persistence": Blend}), "the label of the baseline"),
        (lambda: windahead.backtest(TWO_FARMS, model=windahead.train(TWO_FARMS, model=Blend)), "trained already"),
        (lambda: windahead.save_model(Blend(), "nowhere"), "not a trained model"),
        (lambda: windahead.load_model(__file__, trusted=True), "trusted: True is not a class"),
        (lambda: windahead.feature(len), "needs a unit"),
    ],
)
def test_ordinary_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        call()
