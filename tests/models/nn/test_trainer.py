import jax.numpy as jnp
import lightgbm
import numpy as np
import pytest
from windahead.features.tabular import Rows

from windahead.models.nn import checkpoint, trainer
from windahead.models.nn.layers import Dense
from windahead.models.nn.randomness import RandomStream
from windahead.models.trees import Trees


def squared_error(net, data, random):
    x, y = jnp.hstack(data)[random.below(200, 32)].T
    return trainer.masked_mean((net(x[None])[0] - jnp.nan_to_num(y)) ** 2, ~jnp.isnan(y))


def test_each_job_learns_its_own_line_and_ignores_gaps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1)).astype("f4")
    gaps = np.where(np.arange(200)[:, None] % 3, 0, np.nan).astype("f4")
    jobs = [(Dense(rng, 1, 1), (x, slope * x + 1 + gaps)) for slope in (2, -3, 0)]
    nets = trainer.train(squared_error, jobs, trainer.Budget(420, 0.1), 0, "lines")
    np.testing.assert_allclose(
        [(net.weight.item(), net.bias.item()) for net in nets], [(2, 1), (-3, 1), (0, 1)], atol=0.01
    )


def test_an_interrupted_training_resumes_bit_for_bit(tmp_path, monkeypatch, caplog):
    x = np.random.default_rng(0).normal(size=(200, 1)).astype("f4")

    def train(folder, y=2 * x):
        jobs = [(Dense(np.random.default_rng(0), 1, 1), (x, y))]
        return trainer.train(squared_error, jobs, trainer.Budget(100, 0.01), 0, "lines", folder)[0].weight.item()

    def interrupt(run, loss, advance=trainer._Run.advance):
        if run.done == 50:
            raise KeyboardInterrupt
        return advance(run, loss)

    caplog.set_level("INFO", "windahead")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "EVERY_SECONDS", 0)
        patch.setattr(trainer._Run, "advance", interrupt)
        train(tmp_path)
    assert train(tmp_path, 3 * x) == train(None, 3 * x)
    assert "Resuming" not in caplog.text
    assert train(tmp_path) == train(None)
    assert "50% done" in caplog.text


def test_the_papers_schedule_falls_tenfold_every_two_of_ten_epochs():
    np.testing.assert_allclose(
        trainer.Budget(10, 1e-5, schedule="tenfold").rates(), np.repeat(10.0 ** -np.arange(5, 10), 2), rtol=1e-6
    )


def test_draws_are_uniform_and_independent():
    random = RandomStream(jnp.uint32(7))
    draws = np.array([random.uniform(20_000), random.uniform(20_000), RandomStream(jnp.uint32(8)).uniform(20_000)])
    assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx(6000, rel=0.05)
    np.testing.assert_allclose(np.corrcoef([*draws, np.roll(draws[0], 1)]), np.eye(4), atol=0.03)


@pytest.mark.parametrize("leaves", [2, 31, 100])
def test_leaf_tables_give_what_lightgbm_does(leaves):
    rng = np.random.default_rng(leaves)
    x = np.c_[rng.integers(0, 70, 9000), rng.normal(size=(9000, 4)).round(1)].astype(np.float32)
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] == 0)
    trees = Trees.fit(Rows(x, y, np.zeros(9000)), 20, {"num_leaves": leaves, "feature_fraction": 1})
    x[:50, 0], x[50:99, 0] = -1, 999  # farms that training never saw
    np.testing.assert_allclose(trees(x), lightgbm.Booster(model_str=trees.text).predict(x), atol=1e-12)
    assert Trees.fit(Rows(x, np.full(9000, 0.25), np.zeros(9000)), 3, {})(x[:2]).tolist() == [0.25, 0.25]
