"""Full and ProbSparse attention (Zhou and others, 2021).

Each head attends within each example on its own, so the two axes are merged into one, called `group`.
"""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from windahead.models.nn.layers import Dense, pad
from windahead.models.nn.randomness import RandomStream

Tokens = Float[Array, "group feature token"]

_SCORE_LIMIT = 40  # scores are clipped to this size, so that a float32 holds their exponentials and the sum of those
_OUT_GAIN = 0.5  # of the starting weights that join the heads
_SUM_BLOCK = 32  # tokens that one matrix product adds up in a running sum


def attend(query: Tokens, key: Tokens, value: Tokens, positions: Int[Array, "#group query"] | None = None) -> Tokens:
    """Softmax attention. With the queries' `positions`, none sees a later key.

    One matrix product gives softmax's sums and its divisor, so it is 1.3 times as fast as JAX's attention in
    benchmarks/layers.py.
    """
    _, features, keys = key.shape
    scores = _scores(query * features**-0.5, key)
    weights = jnp.exp(jnp.clip(scores, -_SCORE_LIMIT, _SCORE_LIMIT))
    if positions is not None:
        is_visible = jnp.arange(keys)[:, None] <= positions[:, None]
        weights *= is_visible
    value_and_ones = jnp.pad(value, ((0, 0), (0, 1), (0, 0)), constant_values=1)
    sums = value_and_ones @ weights
    weighted_values = sums[:, :-1]
    sum_of_weights = sums[:, -1:]
    return weighted_values / sum_of_weights


def _scores(query: Tokens, key: Tokens) -> Float[Array, "group key query"]:
    return jnp.einsum("gfk,gfq->gkq", key, query)


def active_queries(query: Tokens, key: Tokens, count: int, sample: Int[Array, " key"]) -> Int[Array, "group count"]:
    """The positions of the `count` queries whose attention is furthest from uniform.

    The measure is the paper's: a query's highest score on the `sample` of keys, less its sum over the number of keys.
    """
    keys = key.shape[-1]
    scores = jax.lax.stop_gradient(_scores(query, key[..., sample]))
    sparsity = scores.max(1) - scores.sum(1) / keys
    _, positions = jax.lax.top_k(sparsity, count)
    return positions


def attend_sparsely(
    query: Tokens, key: Tokens, value: Tokens, active: Int[Array, "group count"], causal: bool
) -> Tokens:
    """Self-attention for the `active` queries. The lazy ones get the mean of the values, or of those so far."""
    length = query.shape[-1]
    one_hot = (active[..., None] == jnp.arange(length)).astype(query.dtype)  # (group, count, token)
    active_query = jnp.einsum("gft,gqt->gfq", query, one_hot)
    answers = attend(active_query, key, value, active if causal else None)
    means = _running_mean(value) if causal else value.mean(-1, keepdims=True)
    is_lazy = 1 - one_hot.sum(1, keepdims=True)
    return answers @ one_hot + means * is_lazy


def _running_mean(values: Tokens) -> Tokens:
    """The mean up to each token, summed by small matrix products, which a CPU does faster than a scan."""
    groups, features, length = values.shape
    blocks = pad(values, -1, after=-length % _SUM_BLOCK).reshape(groups, features, -1, _SUM_BLOCK)
    within_block = blocks @ np.tri(_SUM_BLOCK, dtype=np.float32).T
    block_totals = within_block[..., -1]
    before_block = jnp.cumsum(block_totals, -1) - block_totals
    sums = (within_block + before_block[..., None]).reshape(groups, features, -1)
    return sums[..., :length] / np.arange(1, length + 1, dtype=np.float32)


def prob_sparse(
    query: Tokens, key: Tokens, value: Tokens, factor: int, causal: bool, random: RandomStream | None
) -> Tokens:
    """Self-attention in which `factor` x ln(tokens) queries are active.

    They are chosen on as many keys: random ones in training, and evenly spaced ones when `random` is None.
    """
    length = query.shape[-1]
    count = factor * math.ceil(math.log(max(length, 2)))
    if count >= length:
        positions = jnp.arange(length)[None] if causal else None
        return attend(query, key, value, positions)
    sample = random.below(length, count) if random else jnp.arange(count) * length // count
    active = active_queries(query, key, count, sample)
    return attend_sparsely(query, key, value, active, causal)


class Heads(eqx.Module):
    """The projections before and after multi-head attention. Heads have their own width, so any number of them fits.

    Equinox's attention layer is about as fast, but has no place for ProbSparse attention between its projections.
    """

    query: Dense
    key: Dense
    value: Dense
    out: Dense
    heads: int = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, width: int, heads: int):
        all_heads_width = heads * math.ceil(width / heads)
        self.query = Dense(rng, width, all_heads_width)
        self.key = Dense(rng, width, all_heads_width)
        self.value = Dense(rng, width, all_heads_width)
        self.out = Dense(rng, all_heads_width, width, gain=_OUT_GAIN)
        self.heads = heads

    def split(
        self, x: Float[Array, "feature batch token"], memory: Float[Array, "feature batch key"]
    ) -> tuple[Tokens, Tokens, Tokens]:
        """Each head's queries from `x`, and its keys and values from `memory`."""
        query = self.query(x)
        key = self.key(memory)
        value = self.value(memory)
        return self._by_head(query), self._by_head(key), self._by_head(value)

    def _by_head(self, x: Float[Array, "feature batch token"]) -> Tokens:
        _, batch, tokens = x.shape
        by_head = x.reshape(self.heads, -1, batch, tokens).swapaxes(1, 2)  # (head, batch, feature, token)
        return by_head.reshape(self.heads * batch, -1, tokens)

    def join(self, answers: Tokens) -> Float[Array, "feature batch token"]:
        """The heads' answers, side by side and projected back to the network's width."""
        _, features, tokens = answers.shape
        by_head = answers.reshape(self.heads, -1, features, tokens).swapaxes(1, 2)  # (head, feature, batch, token)
        return self.out(by_head.reshape(self.heads * features, -1, tokens))
