"""The Informer (Zhou and others, 2021): its settings, its network and the model."""

from typing import ClassVar, Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from pydantic import Field

from windahead import clock
from windahead.features.windows import Window
from windahead.models.nn.layers import Dense, pad
from windahead.models.nn.randomness import RandomStream
from windahead.models.papers.informer_layers import Block, BlockSizes, Embedding, EncoderStack, Hidden, drop_features
from windahead.models.papers.network import Shape, WindowNetwork, scaled_weather
from windahead.models.papers.settings import Span, WindowSettings
from windahead.models.papers.windowed import Windowed

_OUT_GAIN = 0.002  # small, so that the untrained network stays near its first guess


class InformerSettings(WindowSettings):
    """The preset `paper` is the size and training of the multi-step Informer paper."""

    presets: ClassVar = {
        "fast": {"steps": 80},
        "paper": {
            "width": 512,
            "feedforward": 2048,
            "heads": 8,
            "layers": 3,
            "decoder_layers": 2,
            "token": "1m",
            "batch": 32,
            "epochs": 10,
            "learning_rate": 1e-5,
            "schedule": "tenfold",
            "weight_decay": 0,
            "dropout": 0.05,
            "noise": 0,
            "residual": False,
        },
    }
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


class InformerNetwork(WindowNetwork):
    """An encoder of the past, and a decoder that gives all leads at once."""

    encoder_embedding: Embedding
    decoder_embedding: Embedding
    stacks: list[EncoderStack]  # the main one, and perhaps one for the later half of the window
    decoder: list[Block]
    out: Dense
    token_steps: int = eqx.field(static=True)  # the steps that one token covers

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: InformerSettings):
        super().__init__(rng, shape, settings)
        asked_steps = clock.seconds(settings.token, "token") // shape.step_seconds
        self.token_steps = int(np.clip(asked_steps, 1, shape.steps))
        self.encoder_embedding = Embedding(rng, shape.channels * self.token_steps, settings.width)
        self.decoder_embedding = Embedding(rng, shape.series * self.token_steps, settings.width)
        sizes = BlockSizes(settings.width, settings.heads, settings.feedforward, settings.factor, shape.dropout)
        depths = [settings.layers]
        if settings.half_stack and settings.layers > 1:
            depths.append(settings.layers - 1)  # half the tokens and one distilling fewer end at the same length
        self.stacks = [EncoderStack(rng, sizes, layers) for layers in depths]
        self.decoder = [Block(rng, sizes, in_decoder=True) for _ in range(settings.decoder_layers)]
        self.out = Dense(rng, settings.width, self.token_steps, gain=_OUT_GAIN)

    def __call__(self, x: Window, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        shape = self.shape
        # Zeros fill the first token of the past and the last of the horizon, so that tokens meet at the origin.
        past = self._as_tokens(pad(self.channels(x, random), 1, before=-shape.steps % self.token_steps))
        ahead = self._as_tokens(pad(scaled_weather(x.ahead), 1, after=-shape.horizon % self.token_steps))
        start = _later_half(past)

        hidden = self._decoder_input(start, ahead, x.calendar, random)
        encoded = self.encode(past, x.calendar, random)
        *earlier_blocks, last_block = self.decoder
        for block in earlier_blocks:
            hidden = block(hidden, random, encoded)
        hidden = last_block(hidden, random, encoded, first_needed=_length(start))

        by_token = self.out(hidden).transpose(2, 0, 1)  # (token, step of the token, batch)
        by_lead = by_token.reshape(_length(ahead) * self.token_steps, -1)
        return self.first_guess(x) + by_lead[: shape.horizon]

    def encode(
        self, past: Hidden, calendar: Float[Array | np.ndarray, "3 batch"], random: RandomStream | None = None
    ) -> Hidden:
        """The main stack on the whole window, and the other on its later half, end to end."""
        hidden = self.encoder_embedding(past, calendar, self._seconds(before=_length(past), after=0))
        hidden = drop_features(hidden, self.shape.dropout, random)
        parts = (hidden, _later_half(hidden))
        encoded = [stack(part, random) for stack, part in zip(self.stacks, parts, strict=False)]
        return jnp.concatenate(encoded, -1)

    def _decoder_input(
        self, start: Hidden, ahead: Hidden, calendar: Float[np.ndarray, "3 batch"], random: RandomStream | None
    ) -> Hidden:
        """The start tokens, then a placeholder for each token of the horizon: zeros, beside any weather ahead."""
        channels = pad(start, -1, after=_length(ahead))
        weather = pad(ahead, -1, before=_length(start))
        seconds = self._seconds(before=_length(start), after=_length(ahead))
        hidden = self.decoder_embedding(jnp.concatenate([channels, weather]), calendar, seconds)
        return drop_features(hidden, self.shape.dropout, random)

    def _as_tokens(self, values: Float[Array, "series step batch"]) -> Hidden:
        """A token's features are each series at each of its steps."""
        series, steps, batch = values.shape
        tokens = steps // self.token_steps
        by_token = values.reshape(series, tokens, self.token_steps, batch)
        return by_token.transpose(0, 2, 3, 1).reshape(series * self.token_steps, batch, tokens)

    def _seconds(self, before: int, after: int) -> Int[np.ndarray, " token"]:
        """From the origin to the end of each token, for `before` tokens up to the origin and `after` beyond it."""
        return np.arange(1 - before, after + 1) * self.token_steps * self.shape.step_seconds


def _length(tokens: Hidden) -> int:
    return tokens.shape[-1]


def _later_half(tokens: Hidden) -> Hidden:
    return tokens[..., _length(tokens) // 2 :]


class Informer(Windowed):
    """A transformer with ProbSparse attention and distilling, which gives all leads at once from past power."""

    settings_type: ClassVar = InformerSettings
    network: ClassVar = InformerNetwork
    prefer_measured: ClassVar = True
