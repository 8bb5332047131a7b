import jax.numpy as jnp
import numpy as np
import pytest

from windahead.modelling import trainer
from windahead.modelling.chance import Chance
from windahead.modelling.layers import Dense


def squared_error(net, data, chance):
    x, y = jnp.hstack(data)[chance.below(200, 32)].T
    return trainer.masked_mean((net(x[:, None])[:, 0] - jnp.nan_to_num(y)) ** 2, ~jnp.isnan(y))


def test_each_job_learns_its_own_line_and_ignores_gaps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1)).astype("f4")
    gaps = np.where(np.arange(200)[:, None] % 3, 0, np.nan).astype("f4")
    jobs = [(Dense(rng, 1, 1), (x, slope * x + 1 + gaps)) for slope in (2, -3, 0)]
    nets = trainer.train(squared_error, jobs, trainer.Budget(420, 0.1), 0, "lines")
    np.testing.assert_allclose(
        [(net.weight.item(), net.bias.item()) for net in nets], [(2, 1), (-3, 1), (0, 1)], atol=0.01
    )


def test_draws_are_uniform_and_independent():
    chance = Chance(jnp.uint32(7))
    draws = np.array([chance.uniform(20_000), chance.uniform(20_000), Chance(jnp.uint32(8)).uniform(20_000)])
    assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx(6000, rel=0.05)
    np.testing.assert_allclose(np.corrcoef([*draws, np.roll(draws[0], 1)]), np.eye(4), atol=0.03)
