"""The steps' order, and their switches."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest
from helpers import numbers, run

import windahead
from windahead import InputError
from windahead.postprocess.chain import STEPS

END = datetime(2026, 3, 1, tzinfo=UTC)
QUICK = {"until": "2026-02-20", "settings": {"steps": 25, "members": 2}}


@pytest.fixture(scope="module")
def shut(simulated):
    """sim-1 is out from the last reading on."""
    outage = {"farm": "sim-1", "start": END, "end": END.replace(day=2), "available_mw": 0.0, "announced_at": END}
    return simulated | {"outages": pl.DataFrame([outage])}


@pytest.fixture(scope="module")
def model(shut):
    return windahead.train(shut, "3h", **QUICK)


def test_the_default_model_has_its_steps_in_order(model):
    assert model.step_table["step"].to_list() == [name for name in STEPS if name != "short-history"]
    assert model.step_table["on"].all()


def test_a_step_is_switched_off_alone_and_the_forecast_says_so(model, shut, caplog):
    capped = windahead.forecast(model, shut).filter(unit="sim-1")
    free = windahead.forecast(model, shut, skip="Plant")
    assert capped["mean_mw"].max() == 0
    assert numbers(free).tolist() == numbers(windahead.forecast(model, shut | {"outages": None})).tolist()
    assert "switched off: plant." in caplog.text


def test_a_switch_is_saved_and_gives_the_same_in_training_as_in_a_forecast(model, shut, tmp_path):
    windahead.train(shut, "3h", skip=["bias", "farm_calibration"], out=tmp_path / "model", **QUICK)
    loaded = windahead.load_model(tmp_path / "model")
    assert loaded.skipped == ("farm-calibration", "bias")
    assert json.loads((tmp_path / "model.settings.json").read_text())["skip"] == ["bias", "farm-calibration"]
    without = numbers(windahead.forecast(loaded, shut)).tolist()
    assert without == numbers(windahead.forecast(model, shut, skip="bias, farm-calibration")).tolist()
    assert without != numbers(windahead.forecast(model, shut)).tolist()


def test_with_every_step_off_the_forecast_is_the_models_own(shut):
    model = windahead.train(shut, "3h", model="persistence", skip=list(STEPS))
    last = shut["measurements"].filter(farm="sim-1", time=END)["power_mw"].item()
    assert windahead.forecast(model, shut).filter(unit="sim-1")["mean_mw"].to_list() == pytest.approx([last] * 3)


def test_an_unknown_step_is_named_as_it_was_typed(model, shut, folder, tmp_path):
    with pytest.raises(InputError, match=r"^skip: there is no step 'bais'\. Did you mean 'bias'") as raised:
        windahead.forecast(model, shut, skip="bais")
    assert (raised.value.argument, raised.value.value) == ("skip", "bais")
    assert "Error: --skip: there is no step 'bais'" in run("backtest", folder, "--skip", "bais", cwd=tmp_path).stderr
