"""Users' own models and features in the service: served, retrained, and taken up again after a restart."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from helpers import run
from running import BEGIN, HOUR, archived, at, in_process, until
from sklearn.linear_model import Ridge

import windahead
from windahead.errors import ModelError
from windahead.service.challenge import contest
from windahead.simulation.fleet import write_fleet

DAY = 24 * HOUR
CUTOFF = at(BEGIN - 14 * DAY)
SKIPPED = ("states",)

# The champion learns from meters that showed a third of the power, so a challenger beats it unless `states` steps in.
OWN_CODE = '''
import numpy as np
import polars as pl

def afternoon(rows):
    """Whether the time is after noon."""
    return pl.col("time").dt.hour() >= 12

class Challenge:  # the name of one of the service's classes too
    def __init__(self, scale=1.0):
        self.scale = scale

    def fit(self, history):
        print("A model may print.")
        self.usual = history.examples["power"].mean()

    def predict(self, snapshot):
        return self.scale * self.usual + 0.01 * snapshot.future["afternoon"]
'''
TRAIN_AND_SERVE = f"""
import sys
import windahead

fleet, wrong_meters = sys.argv[1:]
model = windahead.train(wrong_meters, "3h", until="{CUTOFF}", model=Challenge(0.9), features=afternoon)
windahead.serve(fleet, {{"mine": model.without({SKIPPED})}}, once=True, follow_readings=True)
"""


class Usual:
    """Each forecast is the mean of the history. `fails` names a method that fails from the next call on."""

    fails = None

    def __init__(self, fit_fails_after=None):
        self.fit_fails_after = fit_fails_after

    def fit(self, history):
        if self.fit_fails_after and history.until.timestamp() > self.fit_fails_after:
            raise ZeroDivisionError("too late")
        self.usual = history.examples["power"].mean()

    def predict(self, snapshot):
        if self.fails == "predict":
            raise KeyError("gone")
        return np.full(snapshot.future.height, self.usual)


@pytest.fixture(scope="module")
def wrong_meters(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrong")
    a_third = simulated["measurements"].with_columns(pl.col("power_mw") / 3)
    write_fleet(simulated | {"measurements": a_third}, folder)
    return folder


@pytest.fixture(scope="module")
def usual(wrong_meters):
    return windahead.train(wrong_meters, "3h", until=CUTOFF, model=Usual, skip=SKIPPED)


def events(folder, name):
    history = json.loads((folder / "service" / "models" / name / "versions.json").read_text())
    return [event["event"] for event in history["events"]]


def test_a_class_in_a_script_is_retrained_and_a_restart_goes_on_with_the_winner(served, wrong_meters, monkeypatch):
    def run_script():
        command = [sys.executable, "-c", OWN_CODE + TRAIN_AND_SERVE, served, wrong_meters]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    run_script()
    taken, verdict = events(served, "mine")
    assert verdict.startswith("Took a new model"), verdict

    later = f"time,farm,power_mw\n{at(BEGIN + HOUR).isoformat()},sim-1,1\n"
    (served / "measurements").mkdir()
    (served / "measurements" / "later.csv").write_text(later)
    run_script()
    assert events(served, "mine") == [taken, verdict]
    assert archived(served)["trained_until"].unique().sort().to_list() == [CUTOFF, at(BEGIN - 7 * DAY)]

    script = {"__name__": "__main__"}
    exec(OWN_CODE, script)
    monkeypatch.setattr(sys.modules["__main__"], "Challenge", script["Challenge"], raising=False)
    stored = served / "service" / "models" / "mine" / "2.windahead"
    winner = windahead.load_model(stored, trusted=[script["Challenge"], script["afternoon"]])
    assert winner.skipped == SKIPPED
    assert winner.model.fitted.scale == 0.9
    assert "afternoon" in winner.feature_table["feature"]


def test_a_file_needs_trust_and_so_do_its_stored_versions(served, usual, set_time, tmp_path):
    file = tmp_path / "mine.windahead"
    windahead.save_model(usual, file)
    with pytest.raises(windahead.InputError, match="needs code that has not been trusted"):
        windahead.serve(served, file, once=True)
    windahead.serve(served, file, trusted=Usual, once=True)
    assert events(served, "mine")[-1].startswith("Took a new model")

    with in_process(served, file, trusted=[f"{__name__}.Usual"]) as client:
        assert client.get("models").json()[0]["file"].endswith("/2.windahead")
        assert client.post("models/mine/restore").json()["file"].endswith("/1.windahead")


def test_the_command_serves_and_retrains_installed_code(served, wrong_meters, tmp_path, monkeypatch):
    about = tmp_path / "site" / "mine-1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[windahead.models]\nmine = mine:Challenge\n[windahead.features]\nafternoon = mine:afternoon\n"
    )
    (about.parent / "mine.py").write_text(OWN_CODE)
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=os.pathsep)

    file = tmp_path / "mine.windahead"
    windahead.train(wrong_meters, "3h", until=CUTOFF, model="mine", features="afternoon", skip=SKIPPED, out=file)
    done = run("serve", served, file, "--once", "--follow-readings")
    assert done.returncode == 0, done.stderr
    assert events(served, "mine")[-1].startswith("Took a new model")


def test_a_regressor_is_retrained(served, wrong_meters):
    champion = windahead.train(wrong_meters, "3h", until=CUTOFF, model=Ridge(alpha=3), settings={"rows": 2000})
    winner, verdict = contest(windahead.load_fleet(served), champion, BEGIN)
    assert verdict.startswith("Took a new model"), verdict
    assert (winner.model.estimator.alpha, winner.settings["rows"]) == (3, 2000)


def test_a_model_that_fails_to_forecast_stops_no_other(served, served_models, usual, set_time, monkeypatch, caplog):
    with in_process(served, usual, served_models[1]) as client:
        monkeypatch.setattr(Usual, "fails", "predict")
        set_time(HOUR + 200)
        assert client.service.scheduler.issue_due() == ["curve"]
        assert client.get("forecast").json()["origin"] == at(BEGIN).isoformat()
        problem = "Forecasting with Usual failed. Usual.predict failed with KeyError: 'gone'"
        assert client.get("health").json()["problems"] == [problem]
        assert 'raise KeyError("gone")' in caplog.text
    with pytest.raises(ModelError, match=problem):
        windahead.serve(served, usual, once=True, retrain=None)


def test_a_model_that_fails_to_train_leaves_the_champion(served, wrong_meters, set_time):
    fragile = windahead.train(wrong_meters, "3h", until=CUTOFF, model=Usual(fit_fails_after=CUTOFF.timestamp()))
    with in_process(served, fragile) as client:
        client.post("models/Usual/retrain")
        until(lambda: not client.get("models").json()[0]["retraining"])
    verdict = "Kept the model, since retraining failed. Usual.fit failed with ZeroDivisionError: too late"
    assert events(served, "Usual")[-1] == verdict


def test_names_must_differ_and_suit_a_folder(served, usual):
    for models, cause in (
        ([usual, usual], "each with its own file name"),
        ({"a/b": usual}, "^models: 'a/b' cannot name a folder"),
        (Usual(), "^models: 'Usual' is neither a model file nor a trained model"),
    ):
        with pytest.raises(windahead.InputError, match=cause):
            windahead.serve(served, models, once=True)
