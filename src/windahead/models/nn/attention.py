"""Full and ProbSparse attention (Zhou and others, 2021), on arrays of (head and batch, feature, token)."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from windahead.models.nn.layers import Dense
from windahead.models.nn.randomness import Chance

Tokens = Float[Array, "group feature token"]


def attend(query: Tokens, key: Tokens, value: Tokens, positions: Int[Array, "#group query"] | None = None) -> Tokens:
    """Softmax attention. With the queries' `positions`, none sees a later key."""
    weights = jnp.exp(jnp.clip(jnp.einsum("gfk,gfq->gkq", key, query * query.shape[1] ** -0.5), -40, 40))
    if positions is not None:
        weights *= jnp.arange(key.shape[-1])[:, None] <= positions[:, None]
    sums = jnp.pad(value, ((0, 0), (0, 1), (0, 0)), constant_values=1) @ weights  # the last row is softmax's divisor
    return sums[:, :-1] / sums[:, -1:]


def active_queries(query: Tokens, key: Tokens, count: int, sample: Int[Array, " key"]) -> Int[Array, "group count"]:
    """The queries whose attention is furthest from uniform: by max - sum / L_K of their scores on sampled keys."""
    scores = jax.lax.stop_gradient(jnp.einsum("gfk,gfq->gkq", key[..., sample], query))
    return jax.lax.top_k(scores.max(1) - scores.sum(1) / key.shape[-1], count)[1]


def attend_sparsely(
    query: Tokens, key: Tokens, value: Tokens, active: Int[Array, "group count"], causal: bool
) -> Tokens:
    """Self-attention for the active queries. The lazy ones get the mean of the values, or of those so far."""
    length = query.shape[-1]
    pick = (active[..., None] == jnp.arange(length)).astype(query.dtype)
    answers = attend(jnp.einsum("gft,gqt->gfq", query, pick), key, value, active if causal else None)
    lazy = _running_sum(value) / np.arange(1, length + 1, dtype=np.float32) if causal else value.mean(-1, keepdims=True)
    return answers @ pick + lazy * (1 - pick.sum(1, keepdims=True))


def _running_sum(values: Array, block: int = 32) -> Array:
    """A cumulative sum along the last axis by small matrix products, which a CPU does faster than a scan."""
    length = values.shape[-1]
    blocks = jnp.pad(values, ((0, 0), (0, 0), (0, -length % block))).reshape(*values.shape[:2], -1, block)
    within = blocks @ np.tri(block, dtype=np.float32).T
    before = jnp.cumsum(within[..., -1], -1) - within[..., -1]
    return (within + before[..., None]).reshape(*values.shape[:2], -1)[..., :length]


def prob_sparse(query: Tokens, key: Tokens, value: Tokens, factor: int, causal: bool, chance: Chance | None) -> Tokens:
    """Keeps `factor` ln L queries, chosen on as many keys: random ones in training, else evenly spaced ones."""
    length = query.shape[-1]
    count = factor * math.ceil(math.log(max(length, 2)))
    if count >= length:
        return attend(query, key, value, jnp.arange(length)[None] if causal else None)
    sample = chance.below(length, count) if chance else jnp.arange(count) * length // count
    return attend_sparsely(query, key, value, active_queries(query, key, count, sample), causal)


class Heads(eqx.Module):
    """Multi-head attention on (feature, batch, token). Heads have their own width, so any number of them fits."""

    query: Dense
    key: Dense
    value: Dense
    out: Dense
    heads: int = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, width: int, heads: int):
        inner, self.heads = heads * -(-width // heads), heads
        self.query, self.key, self.value = (Dense(rng, width, inner) for _ in range(3))
        self.out = Dense(rng, inner, width, gain=0.5)

    def split(self, x: Array, memory: Array) -> list[Tokens]:
        parts = (self.query(x), self.key(memory), self.value(memory))
        by_head = (part.reshape(self.heads, -1, *part.shape[1:]).swapaxes(1, 2) for part in parts)
        return [part.reshape(-1, *part.shape[2:]) for part in by_head]

    def join(self, answers: Tokens) -> Float[Array, "feature batch token"]:
        by_head = answers.reshape(self.heads, -1, *answers.shape[1:]).swapaxes(1, 2)
        return self.out(by_head.reshape(-1, *by_head.shape[2:]))
