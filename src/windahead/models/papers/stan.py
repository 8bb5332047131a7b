"""The spatiotemporal attention network. Equation numbers are those of the paper that docs/stan.md cites."""

from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array, Bool, Float

from windahead import clock
from windahead.features.windows import Window
from windahead.fleet.fleet import Known
from windahead.models.nn.layers import Dense, LstmLayer, LstmState, relu
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.weights import Weight, normal, zeros
from windahead.models.papers.network import Shape, WindowNetwork, last_reading
from windahead.models.papers.settings import WindowSettings
from windahead.models.papers.windowed import Windowed

# An item is what attention chooses among: a series for the spatial half, and a token for the temporal one.
Memory = Float[Array, "item feature batch"]
Projected = Float[Array, "1+context item batch"]  # an item's part of its score, then of the context

_CONTEXT = 4  # the features of a context, which the paper leaves open
_STARTING_BIAS = 0.5  # above zero, so that the ReLUs of the scores and the context start open
_HIGHEST_SCORE = 30  # scores are clipped here, so that a float32 holds their exponentials
_OUT_GAIN = 0.2  # small, so that the untrained network stays near its first guess


class Attender(eqx.Module):
    """One half of the decoder: attention over a memory, and the LSTM that reads the context."""

    query: Weight  # (1, feature): the decoder's part of a score
    read: Weight  # (1 + context, feature): an item's part of its score, then of the context
    bias: Weight  # (1 + context, 1)
    lstm: LstmLayer  # reads the context and the forecast of the lead before

    def __init__(self, rng: np.random.Generator, width: int):
        self.query = normal(rng, width, 1).T
        self.read = normal(rng, width, 1 + _CONTEXT).T
        self.bias = zeros(1 + _CONTEXT, 1) + _STARTING_BIAS
        self.lstm = LstmLayer(rng, _CONTEXT + 1, width)

    def project(self, memory: Memory) -> Projected:
        """The memory's terms of eq. 5 (or 7) and eq. 8 (or 9), once for all leads.

        Both are linear and the weights sum to one, so weighting the projections equals projecting the weighted sum.
        """
        return (_times_each(self.read, memory) + self.bias).swapaxes(0, 1)

    def step(
        self,
        state: LstmState,
        projected: Projected,
        previous: Float[Array, "1 batch"],
        is_present: Bool[Array, "item batch"] | None = None,
    ) -> tuple[LstmState, Float[Array, "item batch"]]:
        """The state at the next lead, and the attention that led to it. `previous` is the last lead's forecast."""
        item_scores = projected[0]
        item_contexts = projected[1:]
        scores = jnp.clip(item_scores + self.query @ state.output, 0, _HIGHEST_SCORE)  # eq. 5 or 7, with its ReLU
        odds = jnp.exp(scores)
        if is_present is not None:
            odds *= is_present
        attention = odds / odds.sum(0)
        terms = jax.lax.optimization_barrier(attention * item_contexts)  # fused with the sum, this is four times slower
        context = relu(terms.sum(1))  # eq. 6, and eq. 8 or 9
        return self.lstm.step(state, jnp.concatenate([context, previous])), attention


def _times_each(matrix: Weight, items: Float[Array, "item input batch"]) -> Float[Array, "item output batch"]:
    return jnp.broadcast_to(matrix, (len(items), *matrix.shape)) @ items


class _DecoderState(NamedTuple):
    spatial: LstmState
    temporal: LstmState
    previous: Float[Array, "1 batch"]  # the forecast of the lead before, and at first the last reading


class Decoded(NamedTuple):
    """A forecast, with the weights that each attention gave to its items."""

    forecast: Float[Array, "lead batch"]
    spatial: Float[Array, "lead series batch"]
    temporal: Float[Array, "lead token batch"]


class StanNetwork(WindowNetwork):
    """Two memories of the window, one by series and one by time, and a decoder that attends to both at each lead."""

    embed: Dense
    identity: Weight  # one for each series, since a shared embedding cannot tell alike-looking series apart
    lower_encoder: LstmLayer
    upper_encoder: LstmLayer
    spatial: Attender
    temporal: Attender
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width = settings.width
        self.embed = Dense(rng, shape.steps, width)
        self.identity = normal(rng, shape.series, width, 1)
        self.lower_encoder = LstmLayer(rng, shape.features, width)
        self.upper_encoder = LstmLayer(rng, width, width)
        self.spatial = Attender(rng, width)
        self.temporal = Attender(rng, width)
        self.out = Dense(rng, 2 * width, 1, gain=_OUT_GAIN)

    def spatial_memory(self, x: Window, random: RandomStream | None) -> Memory:
        """An embedding of each series' whole window."""
        embedded = _times_each(self.embed.weight, self.series(x, random))
        return relu(embedded + self.embed.bias + self.identity)

    def temporal_memory(self, x: Window, random: RandomStream | None) -> Memory:
        """The encoder's output at each token."""
        hidden = self.lower_encoder(self.tokens(x, random))
        return self.upper_encoder(self.drop(hidden, random))

    def decode(self, x: Window, random: RandomStream | None = None) -> Decoded:
        """Forecast one lead after another, each from the one before."""
        batch = x.past.shape[-1]
        by_series = self.spatial.project(self.spatial_memory(x, random))
        by_token = self.temporal.project(self.temporal_memory(x, random))
        has_weather = jnp.ones((self.shape.ahead, batch), bool)
        has_series = jnp.concatenate([x.has_channel, has_weather])
        dropout_masks = self.drop(jnp.ones((self.shape.horizon, self.out.weight.size, batch)), random)

        def next_lead(state: _DecoderState, given: tuple[Array, Array]) -> tuple[_DecoderState, Decoded]:
            first_guess, dropout_mask = given
            spatial, on_series = self.spatial.step(state.spatial, by_series, state.previous, has_series)
            temporal, on_tokens = self.temporal.step(state.temporal, by_token, state.previous)
            outputs = jnp.concatenate([spatial.output, temporal.output])
            forecast = first_guess + self.out(dropout_mask * outputs)
            return _DecoderState(spatial, temporal, forecast), Decoded(forecast.squeeze(0), on_series, on_tokens)

        start = _DecoderState(self.spatial.lstm.start(batch), self.temporal.lstm.start(batch), last_reading(x)[None])
        _, decoded = jax.lax.scan(next_lead, start, (self.first_guess(x), dropout_masks))
        return decoded

    def __call__(self, x: Window, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        return self.decode(x, random).forecast


class Stan(Windowed):
    """Spatiotemporal attention over a cluster's power and the components of its weather. Made for stan@cluster."""

    network: ClassVar = StanNetwork

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """Adds `attention`: the weights by lead, as a mean over the origins."""
        step_minutes = known.step // clock.MINUTE
        rows = []
        for name, (slot, decoded) in zip(known.names, self.run(known, StanNetwork.decode), strict=True):
            spatial = _mean_attention(decoded.spatial, self._series_names(slot), step_minutes)
            temporal = _mean_attention(decoded.temporal, self._token_names(step_minutes), step_minutes)
            rows += [(name, "spatial", *row) for row in spatial]
            rows += [(name, "temporal", *row) for row in temporal]
        attention = pl.DataFrame(rows, ["unit", "kind", "lead_minutes", "input", "weight"], orient="row")
        return super().explain(known) | {"attention": attention}

    def _series_names(self, slot: int) -> dict[int, str]:
        """By their place among the series. Channels that only pad the unit have none."""
        names = dict(enumerate(self.windows.unit(slot).channels))
        for index, quantity in enumerate(self.windows.ahead, self.shape.channels):
            names[index] = f"{quantity} ahead"
        return names

    def _token_names(self, step_minutes: int) -> dict[int, str]:
        """By their place in the window, each token's time from the last one's, like "-60m"."""
        token_minutes = self.shape.patch * step_minutes
        last = self.shape.tokens - 1
        return {index: f"{(index - last) * token_minutes}m" for index in range(self.shape.tokens)}


def _mean_attention(
    attention: Float[Array, "origin lead item"], names: dict[int, str], step_minutes: int
) -> list[tuple[int, str, float]]:
    """For each lead and each item that has a name: the lead in minutes, the name, and the item's mean weight."""
    rows = []
    for lead, weights in enumerate(attention.mean(0), 1):
        for item, name in names.items():
            rows.append((lead * step_minutes, name, float(weights[item])))
    return rows
