"""Work on a Ray cluster of two nodes, which these tests start; and backtests that resume."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import polars as pl
import psutil
import pytest
from helpers import ROOT, numbers
from polars.testing import assert_frame_equal
from running import until
from test_docs import commands

import windahead
from windahead import remote
from windahead.cli.app import app
from windahead.errors import Unsettled, typed, typed_as_flags
from windahead.forecasting.forecaster import Forecaster
from windahead.models.nn import checkpoint

SMALL = {"steps": 25, "members": 2}
BACKTEST = {"start": "2026-02-15", "end": "2026-02-25", "refit": "4d", "scenarios": 5}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray's head asks the clouds' metadata servers where it runs, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps it on loopback, on Linux too
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
        started = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        started.add_node(**node)
        yield started
        started.shutdown()


def busy_workers(cluster):
    """The processes of this cluster's nodes that are running one of our jobs."""
    raylets = [psutil.Process(node.all_processes["raylet"][0].process.pid) for node in cluster.list_all_nodes()]
    busy = []
    for worker in (child for raylet in raylets for child in raylet.children()):
        with suppress(psutil.Error):  # it has just ended
            busy += [worker.pid] * "".join(worker.cmdline()).startswith("ray::_on_worker")
    return busy


def test_a_backtest_gives_the_same_numbers_though_a_worker_is_killed(cluster, simulated):
    options = BACKTEST | {"model": "fleetnet,power-curve", "settings": SMALL}
    with ThreadPoolExecutor() as pool:
        spread = pool.submit(windahead.backtest, simulated, "6h", **options, ray=cluster.address)
        until(lambda: spread.done() or len(busy_workers(cluster)) == 2)
        os.kill(until(lambda: busy_workers(cluster), 5)[0], 9)
    alone = windahead.backtest(simulated, "6h", **options)
    assert_frame_equal(spread.result().forecasts, alone.forecasts, check_exact=True)
    assert_frame_equal(spread.result().judgements["joint"], alone.judgements["joint"], check_exact=True)


def test_members_clusters_and_trials_spread_and_errors_come_home(cluster, simulated):
    with remote.cluster(cluster.address):
        for options in ({"settings": SMALL}, {"model": "dnn@cluster", "clusters": "region", "settings": {"steps": 25}}):
            spread = windahead.train(simulated, "6h", **options, ray="auto")
            with ThreadPoolExecutor() as outside:
                alone = outside.submit(windahead.train, simulated, "6h", **options).result()
            np.testing.assert_array_equal(*(numbers(windahead.forecast(model, simulated)) for model in (spread, alone)))
        found = windahead.tune(simulated, "6h", search={"noise": [0, 0.3, 1]}, settings=SMALL, ray="auto")
        assert sorted(found.trials["noise"]) == ["0", "0.3", "1"]
        with pytest.raises(windahead.InputError, match=r"^7: 'x' is not a duration"):
            list(remote.spread(windahead.clock.seconds, "x", [7, 7], "Failing"))


@pytest.mark.parametrize(
    "error",
    [
        windahead.InputError("Bad.", file="a.csv", row=3, column="time", value="x", argument="start"),
        Unsettled("decimal", "It is unclear.", "Say which."),
        windahead.TrainingError("It diverged."),
        windahead.ModelError("It failed."),
        ZeroDivisionError("A bug."),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_workers_error_keeps_its_class_and_fields(cluster, error):
    def fail(error, _):
        raise error

    with remote.cluster(cluster.address), pytest.raises(type(error)) as raised:
        list(remote.spread(fail, error, [1, 2], "Failing"))
    assert (type(raised.value), str(raised.value), vars(raised.value)) == (type(error), str(error), vars(error))


def test_workers_name_arguments_as_their_caller_does(cluster):
    def names():
        return dict(remote.spread(lambda _, name: typed(name), None, ["start", "dry_run"], "Naming"))

    with remote.cluster(cluster.address):
        with typed_as_flags({"start": "--from"}):
            assert names() == {0: "--from", 1: "--dry-run"}
        assert names() == {0: "start", 1: "dry_run"}


OWN_MODEL_SCRIPT = """
import sys

import numpy as np
import windahead


class Mean:
    def __init__(self, gain: float = 1.0):
        self.gain = gain

    def fit(self, history):
        self.mean = history.past["power"].mean()

    def predict(self, snapshot):
        return np.full(snapshot.future.height, self.gain * self.mean)


fleet = windahead.simulate(2, 20, step="1h", end="2026-03-01")
options = {"model": Mean, "refit": "2d"}
spread = windahead.backtest(fleet, "3h", **options, ray=sys.argv[1], out="results")
assert spread.forecasts.equals(windahead.backtest(fleet, "3h", **options).forecasts)
found = windahead.tune(fleet, "3h", model=Mean, search={"gain": [0.5, 1.0]}, ray=sys.argv[1])
assert found.trials.height == 2
"""


def test_a_class_that_a_script_defines_travels_to_the_workers(cluster, tmp_path):
    (tmp_path / "script.py").write_text(OWN_MODEL_SCRIPT)
    done = subprocess.run([sys.executable, "script.py", cluster.address], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_model_and_a_feature_of_your_own_go_to_the_workers(cluster, simulated):
    class Scaled:
        def __init__(self, factor=0.9):
            self.factor = factor

        def fit(self, history):
            pass

        def predict(self, snapshot):
            return self.factor * snapshot.future["doubled"] / 2

    def doubled(rows):
        return 2 * rows["last_power"]

    options = {"model": Scaled, "settings": {"factor": 0.8}, "features": [doubled], "start": "2026-02-25"}
    here, there = (windahead.backtest(simulated, "2h", ray=ray, **options) for ray in (None, cluster.address))
    assert_frame_equal(here.forecasts, there.forecasts)


def test_the_manuals_example(cluster, folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "my-fleet")
    monkeypatch.chdir(tmp_path)
    with remote.cluster(cluster.address):
        app(*commands(ROOT / "docs" / "scale.md"), standalone_mode=False)
    assert set(pl.read_csv("results/scores.csv")["model"]) == {"fleetnet", "lightgbm", "persistence"}


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on the PATH")
def test_under_uv_nothing_is_uploaded(cluster, tmp_path):
    script = (
        "from windahead import remote\n"
        f"with remote.cluster('{cluster.address}'):\n"
        "    import ray\n"
        "    print(ray.get_runtime_context().runtime_env, sorted(remote.spread(pow, 2, [3, 4], '')))"
    )
    (tmp_path / "driver.py").write_text(script)
    environment = {key: value for key, value in os.environ.items() if key != "RAY_ENABLE_UV_RUN_RUNTIME_ENV"}
    command = ["uv", "run", "--no-project", sys.executable, "driver.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == "{} [(0, 8), (1, 16)]\n", done.stderr


def test_an_address_without_a_port_is_refused(simulated):
    with pytest.raises(windahead.InputError, match="cannot join a cluster at 'nowhere'"):
        windahead.train(simulated, "6h", ray="nowhere")


def test_a_cluster_that_is_down_is_a_network_error(simulated):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # it holds the port, and does not listen
        with pytest.raises(windahead.NetworkError, match=r"^ray: cannot join a cluster at '127\.0\.0\.1:"):
            windahead.train(simulated, "6h", ray=f"127.0.0.1:{silent.getsockname()[1]}")


def test_an_interrupted_backtest_resumes_unless_the_data_has_changed(simulated, tmp_path, monkeypatch):
    fitted, fit = [], Forecaster.fit

    def backtest(fleet, stop_after=None):
        def counted(recipe, task, clusters, earlier):
            if len(fitted) == stop_after:
                raise KeyboardInterrupt
            fitted.append(recipe.name)
            return fit(recipe, task, clusters, earlier)

        fitted.clear()
        monkeypatch.setattr(Forecaster, "fit", counted)
        return windahead.backtest(fleet, "6h", model="power-curve", **BACKTEST, out=tmp_path / "out")

    monkeypatch.setattr(checkpoint, "EVERY_SECONDS", 0)
    whole = backtest(simulated)
    changed = simulated | {"measurements": simulated["measurements"].with_columns(pl.col("power_mw") * 0.9)}
    for fleet, left in ((changed, 6), (simulated, 2)):
        with pytest.raises(KeyboardInterrupt):
            backtest(simulated, stop_after=4)
        resumed = backtest(fleet)
        assert len(fitted) == left
        assert not (tmp_path / "out.checkpoints").exists()
    assert_frame_equal(resumed.forecasts, whole.forecasts, check_exact=True)
