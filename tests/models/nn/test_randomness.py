import jax.numpy as jnp
import numpy as np
import pytest

from windahead.models.nn.randomness import RandomStream


def test_draws_are_uniform_and_independent():
    random = RandomStream(jnp.uint32(7))
    draws = np.array([random.uniform(20_000), random.uniform(20_000), RandomStream(jnp.uint32(8)).uniform(20_000)])
    assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx(6000, rel=0.05)
    np.testing.assert_allclose(np.corrcoef([*draws, np.roll(draws[0], 1)]), np.eye(4), atol=0.03)


def test_dropout_raises_what_it_keeps_so_that_the_mean_holds():
    dropped = np.asarray(RandomStream(jnp.uint32(7)).dropout(jnp.ones(20_000), 0.2))
    assert np.unique(dropped).tolist() == [0, 1.25]
    assert dropped.mean() == pytest.approx(1, abs=0.01)
