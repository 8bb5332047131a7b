"""The spatiotemporal attention network. Equation numbers are those of the paper that docs/stan.md cites."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array, Float

from windahead.features.windows import Window
from windahead.fleet.fleet import Known
from windahead.models.nn.layers import Dense, LstmLayer, State
from windahead.models.nn.randomness import Chance
from windahead.models.nn.weights import Weight, normal, zeros
from windahead.models.papers.windowed import Network, Shape, Windowed, WindowSettings

CONTEXT = 4


class Attender(eqx.Module):
    """One half of the decoder: attention over a memory, and the LSTM that reads the context."""

    query: Weight
    read: Weight
    bias: Weight
    cell: LstmLayer

    def __init__(self, rng: np.random.Generator, width: int):
        self.query, self.read = normal(rng, width, 1).T, normal(rng, width, 1 + CONTEXT).T
        self.bias, self.cell = zeros(1 + CONTEXT, 1) + 0.5, LstmLayer(rng, CONTEXT + 1, width)

    def project(self, memory: Float[Array, "item width batch"]) -> Float[Array, "1+context item batch"]:
        """The memory's terms of eq. 5 (or 7) and eq. 8 (or 9), once for all leads.

        Both are linear and the weights sum to one, so weighting the projections equals projecting the weighted sum.
        """
        return (jnp.broadcast_to(self.read, (len(memory), *self.read.shape)) @ memory + self.bias).swapaxes(0, 1)

    def step(self, state: State, memory: Array, present: Any, previous: Array) -> tuple[State, Array]:
        scores = jnp.exp(jnp.clip(memory[0] + self.query @ state[0], 0, 30)) * present
        weights = scores / scores.sum(0)
        terms = jax.lax.optimization_barrier(weights * memory[1:])  # fused with the sum, this is four times slower
        context = jnp.maximum(terms.sum(1), 0)
        return self.cell.step(state, jnp.concatenate([context, previous])), weights


class StanNetwork(Network):
    embed: Dense
    identity: Weight  # one for each input, since a shared embedding cannot tell alike-looking inputs apart
    encoder: tuple[LstmLayer, LstmLayer]
    spatial: Attender
    temporal: Attender
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width = settings.width
        self.embed = Dense(rng, shape.steps, width)
        self.identity = normal(rng, shape.channels + shape.ahead, width, 1)
        self.encoder = (LstmLayer(rng, shape.features, width), LstmLayer(rng, width, width))
        self.spatial, self.temporal = Attender(rng, width), Attender(rng, width)
        self.out = Dense(rng, 2 * width, 1, gain=0.2)

    def memories(self, x: Window, chance: Chance | None = None) -> tuple[Array, Array]:
        """The spatial embedding of each input, and the encoder's state at each step."""
        series = self.series(x, chance)
        spatial = jnp.broadcast_to(self.embed.weight, (len(series), *self.embed.weight.shape)) @ series
        temporal = self.encoder[1](self.drop(self.encoder[0](self.tokens(x, chance)), chance))
        return jnp.maximum(spatial + self.embed.bias + self.identity, 0), temporal

    def decode(self, x: Window, chance: Chance | None = None) -> tuple[Array, Array, Array]:
        """The forecast, and the spatial and the temporal weights as (lead, item, batch)."""
        halves, batch = (self.spatial, self.temporal), x.past.shape[-1]
        memories = [half.project(memory) for half, memory in zip(halves, self.memories(x, chance), strict=True)]
        present = (jnp.concatenate([x.usual >= 0, jnp.ones((self.shape.ahead, batch), bool)]), 1.0)
        kept = self.drop(jnp.ones((self.shape.horizon, self.out.weight.size, batch)), chance)

        def step(carry: tuple[Any, Array], lead: tuple[Array, Array]) -> tuple[Any, Any]:
            (states, previous), (anchor, kept) = carry, lead
            moves = [halves[k].step(states[k], memories[k], present[k], previous) for k in range(2)]
            y = anchor + self.out(kept * jnp.concatenate([state[0] for state, _ in moves]))
            return ([state for state, _ in moves], y), (y[0], *(weights for _, weights in moves))

        start = ([half.cell.start(batch) for half in halves], jnp.asarray(x.past[:1, -1]))
        return jax.lax.scan(step, start, (self.anchor(x), kept))[1]

    def __call__(self, x: Window, chance: Chance | None = None) -> Float[Array, "lead batch"]:
        return self.decode(x, chance)[0]


class Stan(Windowed):
    """Spatiotemporal attention over a cluster's power and the components of its weather. Made for stan@cluster."""

    network: ClassVar = StanNetwork

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """Adds `attention`: the weights by lead, as a mean over the origins."""
        rows, minutes, shape = [], known.step // 60, self.shape
        for name, (slot, (_, spatial, temporal)) in zip(known.names, self.run(known, "decode"), strict=True):
            inputs = dict(enumerate(self.windows.unit(slot).channels))
            inputs |= {shape.channels + index: f"{quantity} ahead" for index, quantity in enumerate(self.windows.ahead)}
            tokens = temporal.shape[-1]
            ages = {
                index: f"-{(tokens - 1 - index) * shape.patch * minutes}m".replace("-0m", "0m")
                for index in range(tokens)
            }
            for kind, weights, items in (("spatial", spatial.mean(0), inputs), ("temporal", temporal.mean(0), ages)):
                rows += [
                    (name, kind, (lead + 1) * minutes, item, float(weights[lead, index]))
                    for lead in range(shape.horizon)
                    for index, item in items.items()
                ]
        attention = pl.DataFrame(rows, ["unit", "kind", "lead_minutes", "input", "weight"], orient="row")
        return super().explain(known) | {"attention": attention}
