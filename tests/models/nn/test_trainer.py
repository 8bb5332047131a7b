import jax.numpy as jnp
import numpy as np
import pytest

from windahead.errors import TrainingError
from windahead.models.nn import checkpoint, trainer
from windahead.models.nn.layers import Dense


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


def test_divergence_is_a_training_error():
    x = np.random.default_rng(0).normal(size=(200, 1)).astype("f4")
    jobs = [(Dense(np.random.default_rng(0), 1, 1), (x, 2 * x))]
    overshooting = trainer.Budget(100, 1, weight_decay=100, schedule="constant")  # each step multiplies weights by -99
    with pytest.raises(TrainingError, match="Training lines diverged"):
        trainer.train(squared_error, jobs, overshooting, 0, "lines")
