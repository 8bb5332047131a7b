import jax
import numpy as np
import polars as pl
import pytest
from helpers import frames, hours

import windahead
from windahead.features.windows import Window
from windahead.models.papers.network import Shape
from windahead.models.papers.settings import WindowSettings
from windahead.models.papers.stan import StanNetwork


def relu(x):
    return np.maximum(x, 0)


def lstm_step(weight, x, hidden, memory):
    enter, keep, show, candidate = np.split(weight @ np.r_[x, hidden, 1], 4)
    memory = memory / (1 + np.exp(-keep)) + np.tanh(candidate) / (1 + np.exp(-enter))
    return np.tanh(memory) / (1 + np.exp(-show)), memory


def transcription(net, series, last, leads):
    """Equations 5 to 9 for one window, one vector at a time."""
    width = len(net.embed.weight)
    spatial = [
        relu(net.embed.weight @ x + net.embed.bias[:, 0] + own[:, 0])
        for x, own in zip(series, net.identity, strict=True)
    ]
    temporal = list(series.T)
    for layer in (net.lower_encoder, net.upper_encoder):
        state = np.zeros((2, width))
        temporal = [(state := lstm_step(layer.weight, x, *state))[0] for x in temporal]
    states, y, path = [np.zeros((2, width))] * 2, last, []
    for _ in range(leads):
        for k, (half, memory) in enumerate(((net.spatial, spatial), (net.temporal, temporal))):
            align = np.r_[half.query[0], half.read[0]]
            e = np.array([relu(align @ np.r_[states[k][0], item] + half.bias[0, 0]) for item in memory])  # eq. 5, 7
            context = sum(
                weight * item for weight, item in zip(np.exp(e) / np.exp(e).sum(), memory, strict=True)
            )  # eq. 6
            reduced = relu(half.read[1:] @ context + half.bias[1:, 0])  # eq. 8, 9
            states[k] = lstm_step(half.lstm.weight, np.r_[reduced, y], *states[k])
        y = net.out.weight[0] @ np.r_[states[0][0], states[1][0]] + net.out.bias[0, 0]
        path.append(y)
    return path


def test_stan_matches_a_plain_transcription_of_its_equations():
    rng = np.random.default_rng(0)
    shape = Shape(
        channels=3,
        steps=5,
        ahead=0,
        horizon=4,
        step_seconds=900,
        batch=2,
        dropout=0.2,
        noise=0,
        residual=False,
    )
    net = StanNetwork(rng, shape, WindowSettings(width=6))
    net = jax.tree.map(lambda leaf: rng.normal(0, 0.7, leaf.shape).astype("f4"), net)
    past = rng.random((3, 5, 2), "f4")
    ours = net(Window(past, np.zeros((0, 4, 2), "f4"), np.zeros((3, 2), "f4"), np.zeros((3, 2), "f4")))
    theirs = [
        transcription(net, 3 * past[..., k], past[0, -1, k], 4) for k in range(2)
    ]  # inputs enter at three times their scale
    np.testing.assert_allclose(ours.T, theirs, atol=1e-5)


@pytest.mark.parametrize("driver", ["humidity_pct", "temperature_c"])
def test_attention_finds_a_planted_driver(driver):
    rng = np.random.default_rng(0)
    air = {name: rng.uniform(0, 40, 2000) for name in ("wind_speed", "temperature_c", "humidity_pct")}
    weather = pl.DataFrame({"time": hours(*range(2000)), "farm": "a", **air})
    fleet = frames({"a": np.roll(air[driver], 4) / 4}, weather=weather, weather_known_ahead="1d")
    model = windahead.train(
        fleet, "2h", model="stan", settings={"noise": 0, "residual": False, "steps": 400, "width": 16}
    )
    attention = model.explain(windahead.load_fleet(fleet), model.until - 3600 * np.arange(60))["attention"]
    weights = dict(attention.filter(kind="spatial").group_by("input").agg(pl.col("weight").mean()).rows())
    assert max(weights, key=weights.get) == driver
    assert weights[driver] > 1.5 / 4


def test_a_fleet_without_weather_uses_components_of_its_power(simulated):
    model = windahead.train(simulated, model="stan@total", weather=False, settings={"steps": 1, "components": "kernel"})
    assert "wind_speed PC1" in windahead.explain(model, simulated)["attention"]["input"]
    bare = simulated | {"measurements": simulated["measurements"].drop("wind_speed"), "weather": None}
    tables = windahead.explain(windahead.train(bare, model="stan@total", settings={"steps": 1}), bare)
    assert set(tables["components"]["quantity"]) == {"power"}
    assert tables["attention"].filter(kind="temporal")["input"].unique(maintain_order=True).to_list() == [
        "-180m",
        "-120m",
        "-60m",
        "0m",
    ]
