import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import windahead
from windahead.models.nn import attention, trainer
from windahead.models.nn.layers import Convolution
from windahead.models.papers import msin
from windahead.models.papers.informer import InformerNetwork, InformerSettings
from windahead.models.papers.informer_layers import distil
from windahead.models.papers.network import Shape

SMALL = {"steps": 25, "width": 8, "layers": 1}


def tokens(length, seed=0):
    return np.random.default_rng(seed).normal(size=(3, 2, 4, length)).astype("f4")


def plain_attention(query, key, value, causal):
    weights = np.exp(query.swapaxes(1, 2) @ key / 2) * (np.tri(key.shape[-1]) if causal else 1)
    return value @ (weights / weights.sum(-1, keepdims=True)).swapaxes(1, 2)


@pytest.mark.parametrize("causal", [False, True])
def test_probsparse_equals_full_attention_when_every_query_is_kept(causal):
    query, key, value = tokens(40)
    everyone = attention.active_queries(query, key, 40, np.arange(0, 40, 4))
    expected = plain_attention(query, key, value, causal)
    np.testing.assert_allclose(attention.attend_sparsely(query, key, value, everyone, causal), expected, atol=1e-5)
    np.testing.assert_allclose(attention.prob_sparse(query, key, value, 10, causal, None), expected, atol=1e-5)


def test_the_query_furthest_from_uniform_is_active_and_lazy_ones_get_the_mean():
    query, key, value = tokens(40)
    query[..., 7] *= 50
    active = attention.active_queries(query, key, 1, np.arange(40))
    assert (active == 7).all()
    np.testing.assert_allclose(
        attention.attend_sparsely(query, key, value, active, False)[..., 3], value.mean(-1), atol=1e-6
    )
    np.testing.assert_allclose(
        attention.attend_sparsely(query, key, value, active, True)[..., 35], value[..., :36].mean(-1), atol=1e-6
    )


@pytest.mark.parametrize("cut", [1, 20, 33])
def test_masked_attention_is_causal_once_the_queries_are_chosen(cut):
    before, active = tokens(40), np.array([[0, 19, 30], [5, 32, 39]])
    after = np.concatenate([before[..., :cut], tokens(40, seed=1)[..., cut:]], -1)
    first, second = (attention.attend_sparsely(*given, active, True) for given in (before, after))
    np.testing.assert_allclose(first[..., :cut], second[..., :cut], atol=1e-6)
    assert np.abs(first - second)[..., cut:].max() > 0.1


@pytest.mark.parametrize("causal", [False, True])
def test_probsparse_does_far_less_work_on_long_inputs(causal):
    def operations(factor):
        compiled = jax.jit(attention.prob_sparse, static_argnums=(3, 4, 5)).lower(*tokens(2048), factor, causal, None)
        return compiled.cost_analysis()["flops"]

    assert operations(3) < operations(1000) / 10


def test_distilling_is_convolution_elu_and_max_pooling():
    rng = np.random.default_rng(0)
    convolution, x = Convolution(rng, 2, 2, (1, 0, -1)), rng.normal(size=(2, 1, 7)).astype("f4")
    padded = np.pad(jax.nn.elu(convolution(x, -1)), ((0, 0), (0, 0), (1, 1)), constant_values=-np.inf)
    expected = np.stack([padded[..., start : start + 3].max(-1) for start in (0, 2, 4, 6)], -1)
    np.testing.assert_allclose(distil(convolution, x), expected, atol=1e-6)


def test_both_stacks_end_at_the_same_length_and_ten_heads_fit_any_width():
    settings = InformerSettings(width=16, heads=10, layers=3, token="1h")
    shape = Shape(
        channels=1,
        steps=48,
        ahead=0,
        horizon=24,
        step_seconds=3600,
        batch=2,
        dropout=0,
        noise=0,
        residual=True,
    )
    net = InformerNetwork(np.random.default_rng(0), shape, settings)
    assert jax.eval_shape(net.encode, jnp.zeros((1, 2, 48)), jnp.zeros((3, 2))).shape == (16, 2, 12 + 12)


def test_the_last_stage_leaves_the_frozen_branches_bit_for_bit(simulated, monkeypatch):
    after_pretraining = []

    def record(*arguments, pretrain=msin.pretrain):
        units = pretrain(*arguments)
        after_pretraining.extend([jax.tree.map(np.copy, trainer.weights_of(net)) for net in nets] for nets in units)
        return units

    monkeypatch.setattr(msin, "pretrain", record)
    model = windahead.train(simulated, model="msin", settings=SMALL).model
    assert [len(unit) for unit in model.branches] == [2, 2, 2]
    np.testing.assert_equal(model.branches, after_pretraining)
    assert np.abs(model.weights[0][".correction"]).max() > 0


def test_without_pretraining_the_branches_learn_from_power_alone(simulated):
    first, later = (
        windahead.train(simulated, model="msin", settings=SMALL | {"pretrain": False, "steps": n}).model
        for n in (1, 25)
    )
    name = ".branches[0].out.bias"  # it starts at zero, and weight decay cannot move it from there
    assert later.branches == [[], [], []]
    assert not first.weights[0][name].any()  # the correction starts as the identity, so the first gradient is zero
    assert later.weights[0][name].any()


def test_the_explanation_adds_up_to_the_forecast(simulated):
    fleet = simulated | {"outages": None}
    model = windahead.train(fleet, model="msin", settings=SMALL | {"temperature": True, "humidity": True})
    table, forecast = windahead.explain(model, fleet)["branches"], windahead.forecast(model, fleet)
    table = table.join(forecast, on=["time", "unit"])
    assert table.select(cs.starts_with("added_by")).width == 1 + 4 + 2
    assert table["pressure_hpa"].is_between(950, 1050).all()
    total = table.select(pl.sum_horizontal("uncorrected_mw", cs.starts_with("added_by")))[:, 0]
    np.testing.assert_allclose(total.clip(0), table["mean_mw"], atol=1e-3)


def test_a_fleet_gets_the_branches_that_it_can_feed(simulated, caplog):
    model = windahead.train(simulated, model="msin", weather=False, settings=SMALL)
    assert model.model.windows.quantities == ["wind_speed"]
    assert "no pressure_hpa, measured or forecast, so msin has branches for wind_speed only" in caplog.text
    bare = simulated | {"measurements": simulated["measurements"].drop("wind_speed"), "weather": None}
    assert windahead.forecast(windahead.train(bare, model="msin", settings=SMALL), bare)["mean_mw"].is_finite().all()
    assert "no branches" in caplog.text
