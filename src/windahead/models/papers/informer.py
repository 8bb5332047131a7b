"""The Informer (Zhou and others, 2021). Inside, arrays are (feature, batch, token)."""

from typing import Any, ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field

from windahead import clock
from windahead.features.windows import Window
from windahead.models.nn.attention import Heads, attend, prob_sparse
from windahead.models.nn.layers import Convolution, Dense, LayerNorm
from windahead.models.nn.randomness import Chance
from windahead.models.nn.weights import swish
from windahead.models.papers.windowed import Network, Shape, Span, Windowed, WindowSettings

_PAPER = {"width": 512, "feedforward": 2048, "heads": 8, "layers": 3, "decoder_layers": 2, "token": "1m", "batch": 32}
_PAPER |= {
    "epochs": 10,
    "learning_rate": 1e-5,
    "schedule": "tenfold",
    "weight_decay": 0,
    "dropout": 0.05,
    "noise": 0,
    "residual": False,
}


class InformerSettings(WindowSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {"fast": {"steps": 80}, "paper": _PAPER}
    search: ClassVar = {
        "window": ["12h", "24h", "48h"],
        "width": [16, 32],
        "steps": [100, 200, 600],
        "weight_decay": [0.1, 1, 3],
    }
    paper_search: ClassVar = {"layers": [2, 3, 4, 6], "heads": [8, 10, 16], "decoder_layers": [2]}

    window: Span = Field("24h", description="how far back it reads; the later half is the decoder's start token")
    steps: int = Field(200, ge=1, le=10**7, description="training steps for each network; fewer beyond 8 networks")
    batch: int = Field(32, ge=1, le=8192, description="windows in each step")
    learning_rate: float = Field(2e-3, gt=0, le=0.1, description="at its peak")
    weight_decay: float = Field(1.0, ge=0, le=10, description="as in AdamW")
    covariates: bool = Field(False, description="read past wind and air beside power")
    components: Literal["linear", "kernel", "none"] = Field(
        "none", description="PCA of a cluster: linear, kernel or none"
    )
    token: Span = Field("1h", description="the time that one token covers, at least a step")
    heads: int = Field(4, ge=1, le=64, description="of attention, each ceil(width / heads) wide")
    feedforward: int = Field(64, ge=1, le=8192, description="units in each feed-forward layer")
    layers: int = Field(2, ge=1, le=8, description="in the main encoder stack; the half-length stack has one fewer")
    half_stack: bool = Field(True, description="have the second encoder stack, on the later half of the window")
    decoder_layers: int = Field(1, ge=1, le=8, description="in the decoder")
    factor: int = Field(3, ge=1, le=1000, description="ProbSparse attention keeps factor x ln(tokens) queries")


class Embedding(eqx.Module):
    """The sum of a token's values (with those of its neighbours), its position and its calendar."""

    value: Convolution
    calendar: Dense

    def __init__(self, rng: np.random.Generator, inputs: int, width: int):
        self.value, self.calendar = Convolution(rng, inputs, width, (1, 0, -1)), Dense(rng, 6, width, gain=0.5)

    def __call__(self, values: Array, calendar: Any, seconds: np.ndarray) -> Array:
        """`seconds` places each token relative to the origin."""
        width = len(self.calendar.weight)
        angles = np.arange(len(seconds)) / 10_000 ** (np.arange(width)[:, None] // 2 * 2 / width)
        position = np.where(np.arange(width)[:, None] % 2, np.cos(angles), np.sin(angles)).astype(np.float32)
        day = calendar[0, :, None] + (2 * np.pi / clock.DAY * seconds).astype(np.float32)
        waves = [wave(turns * day) for turns in (1, 2) for wave in (jnp.sin, jnp.cos)]
        waves += [
            jnp.broadcast_to((calendar[2] * wave(calendar[1]))[:, None], day.shape) for wave in (jnp.sin, jnp.cos)
        ]
        return self.value(values, -1) + self.calendar(jnp.stack(waves)) + position[:, None]


class Block(eqx.Module):
    """ProbSparse self-attention and a feed-forward layer. In the decoder it is masked, and also attends the encoder."""

    own: Heads
    cross: Heads | None
    widen: Dense
    narrow: Dense
    norms: list[LayerNorm]
    factor: int = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, settings: InformerSettings, decoder: bool):
        width, self.factor = settings.width, settings.factor
        self.own = Heads(rng, width, settings.heads)
        self.cross = Heads(rng, width, settings.heads) if decoder else None
        self.widen, self.narrow = (
            Dense(rng, width, settings.feedforward),
            Dense(rng, settings.feedforward, width, gain=0.5),
        )
        self.norms = [LayerNorm(width) for _ in range(2 + decoder)]

    def __call__(self, x: Array, memory: Any, drop: Any, chance: Chance | None, last: int = 0) -> Array:
        """With `last`, only that many final tokens are needed, and the rest are not worked out past self-attention."""
        query, key, value = self.own.split(x, x)
        answers = prob_sparse(query, key, value, self.factor, self.cross is not None, chance)
        x = self.norms[0](x[..., -last:] + drop(self.own.join(answers[..., -last:]), chance))
        if self.cross:
            x = self.norms[2](x + drop(self.cross.join(attend(*self.cross.split(x, memory))), chance))
        return self.norms[1](x + drop(self.narrow(swish(self.widen(x))), chance))


def distil(convolution: Convolution, x: Array) -> Array:
    """Convolution, ELU and max-pooling over three tokens, which halves their number."""
    x = jnp.pad(convolution(x, -1), ((0, 0), (0, 0), (0, x.shape[-1] % 2)), "edge")
    even, odd = jnp.moveaxis(x.reshape(*x.shape[:2], -1, 2), -1, 0)
    before = jnp.concatenate([even[..., :1], odd[..., :-1]], -1)
    return jax.nn.elu(jnp.maximum(jnp.maximum(before, even), odd))  # ELU only rises, so pooling may come first


class Stack(eqx.Module):
    blocks: list[Block]
    distillers: list[Convolution]

    def __init__(self, rng: np.random.Generator, settings: InformerSettings, layers: int):
        self.blocks = [Block(rng, settings, decoder=False) for _ in range(layers)]
        self.distillers = [Convolution(rng, settings.width, settings.width, (1, 0, -1)) for _ in range(layers - 1)]

    def __call__(self, x: Array, drop: Any, chance: Chance | None) -> Array:
        for block, convolution in zip(self.blocks, self.distillers, strict=False):
            x = distil(convolution, block(x, None, drop, chance))
        return self.blocks[-1](x, None, drop, chance)


class InformerNetwork(Network):
    embeddings: tuple[Embedding, Embedding]
    stacks: list[Stack]
    decoder: list[Block]
    out: Dense
    token: int = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: InformerSettings):
        super().__init__(rng, shape, settings)
        self.token = int(np.clip(clock.seconds(settings.token, "token") // shape.step_seconds, 1, shape.steps))
        inputs = (shape.channels * self.token, (shape.channels + shape.ahead) * self.token)
        self.embeddings = (Embedding(rng, inputs[0], settings.width), Embedding(rng, inputs[1], settings.width))
        depths = (settings.layers, (settings.layers - 1) * settings.half_stack)
        self.stacks = [Stack(rng, settings, layers) for layers in depths if layers]
        self.decoder = [Block(rng, settings, decoder=True) for _ in range(settings.decoder_layers)]
        self.out = Dense(rng, settings.width, self.token, gain=0.002)

    def drop(self, values: Array, chance: Chance | None) -> Array:
        """Drops a feature for all of a window's tokens at once, which costs far less than drawing for each."""
        return values * super().drop(jnp.ones((*values.shape[:-1], 1)), chance) if chance else values

    def _tokens(self, series: Float[Array, "channel step batch"], before: int, after: int) -> Array:
        series = jnp.pad(series, ((0, 0), (before, after), (0, 0)))
        tokens = series.reshape(len(series), series.shape[1] // self.token, self.token, series.shape[2])
        return tokens.transpose(0, 2, 3, 1).reshape(len(series) * self.token, series.shape[2], tokens.shape[1])

    def encode(self, past: Array, calendar: Any, chance: Chance | None = None) -> Array:
        """The main stack on the whole window, and a stack with one layer fewer on its later half, end to end."""
        seconds = np.arange(1 - past.shape[-1], 1) * self.token * self.shape.step_seconds
        x = self.drop(self.embeddings[0](past, calendar, seconds), chance)
        parts = zip(self.stacks, (x, x[..., x.shape[-1] // 2 :]), strict=False)
        return jnp.concatenate([stack(part, self.drop, chance) for stack, part in parts], -1)

    def __call__(self, x: Window, chance: Chance | None = None) -> Float[Array, "lead batch"]:
        """All leads at once, from a start token and placeholders: zeros, beside any forecast weather."""
        shape = self.shape
        past = self._tokens(self.series(x, chance)[: shape.channels], -shape.steps % self.token, 0)
        ahead = self._tokens(3 * x.ahead - 1, 0, -shape.horizon % self.token)
        start, coming = past[..., past.shape[-1] // 2 :], ahead.shape[-1]
        given = jnp.pad(start, ((0, 0), (0, 0), (0, coming))), jnp.pad(ahead, ((0, 0), (0, 0), (start.shape[-1], 0)))
        seconds = np.arange(1 - start.shape[-1], coming + 1) * self.token * shape.step_seconds
        y = self.drop(self.embeddings[1](jnp.concatenate(given), x.calendar, seconds), chance)
        memory = self.encode(past, x.calendar, chance)
        for block in self.decoder:
            y = block(y, memory, self.drop, chance, coming if block is self.decoder[-1] else 0)
        return self.anchor(x) + self.out(y).transpose(2, 0, 1).reshape(-1, y.shape[1])[: shape.horizon]


class Informer(Windowed):
    """A transformer with ProbSparse attention and distilling, which gives all leads at once from past power."""

    settings_type: ClassVar = InformerSettings
    network: ClassVar = InformerNetwork
    prefer_measured: ClassVar = True
