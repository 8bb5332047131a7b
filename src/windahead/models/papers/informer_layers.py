"""The parts of the Informer (Zhou and others, 2021)."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from windahead import clock
from windahead.models.nn.attention import Heads, attend, prob_sparse
from windahead.models.nn.layers import Convolution, Dense, LayerNorm, pad
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.weights import swish

Hidden = Float[Array, "feature batch token"]

NEIGHBOURS = (1, 0, -1)  # the taps of a convolution: the token before, the token itself, and the one after
_TOKEN_AXIS = -1
_POSITION_BASE = 10_000  # of the wavelengths that encode a position, as in the Transformer
_CALENDAR_WAVES = 6  # a sine and a cosine for each of the day, the half day and the year
_CALENDAR_GAIN = 0.5  # of the starting weights on those waves
_RESIDUAL_GAIN = 0.5  # of the starting weights through which a feed-forward layer adds to its input


class BlockSizes(NamedTuple):
    """What all blocks of one Informer share. InformerSettings describes each."""

    width: int
    heads: int
    feedforward: int
    factor: int
    dropout: float


def drop_features(x: Hidden, rate: float, random: RandomStream | None) -> Hidden:
    """Dropout of a feature for all of a window's tokens at once, which costs far less than drawing for each."""
    if not random:
        return x
    features, batch, _ = x.shape
    return x * random.dropout(jnp.ones((features, batch, 1)), rate)


class Embedding(eqx.Module):
    """The sum of a token's values (with those of its neighbours), its calendar and its position."""

    value: Convolution
    calendar: Dense

    def __init__(self, rng: np.random.Generator, inputs: int, width: int):
        self.value = Convolution(rng, inputs, width, NEIGHBOURS)
        self.calendar = Dense(rng, _CALENDAR_WAVES, width, gain=_CALENDAR_GAIN)

    def __call__(
        self, values: Hidden, calendar: Float[Array | np.ndarray, "3 batch"], seconds: Int[np.ndarray, " token"]
    ) -> Hidden:
        """`calendar` is that of the origins, and `seconds` places each token relative to its origin."""
        waves = _calendar_waves(calendar, seconds)
        position = _position_waves(width=len(self.calendar.weight), tokens=len(seconds))
        return self.value(values, _TOKEN_AXIS) + self.calendar(waves) + position[:, None]


def _position_waves(width: int, tokens: int) -> Float[np.ndarray, "feature token"]:
    """Pairs of a sine and a cosine of the token's number, with ever longer waves."""
    feature = np.arange(width)[:, None]
    first_of_pair = feature // 2 * 2
    angles = np.arange(tokens) / _POSITION_BASE ** (first_of_pair / width)
    return np.where(feature == first_of_pair, np.sin(angles), np.cos(angles)).astype(np.float32)


def _calendar_waves(
    calendar: Float[Array | np.ndarray, "3 batch"], seconds: Int[np.ndarray, " token"]
) -> Float[Array, "wave batch token"]:
    """Each token's time of day, and its origin's time of year if seasons could be learnt."""
    origin_day_angle, year_angle, has_seasons = calendar
    day_angle = origin_day_angle[:, None] + (2 * np.pi / clock.DAY * seconds).astype(np.float32)
    waves = [jnp.sin(day_angle), jnp.cos(day_angle), jnp.sin(2 * day_angle), jnp.cos(2 * day_angle)]
    for wave in (jnp.sin, jnp.cos):
        season = has_seasons * wave(year_angle)
        waves.append(jnp.broadcast_to(season[:, None], day_angle.shape))
    return jnp.stack(waves)


class Block(eqx.Module):
    """ProbSparse self-attention and a feed-forward layer. In the decoder it is masked, and also attends the encoder."""

    own: Heads  # for self-attention
    cross: Heads | None  # for attention to the encoder, in the decoder only
    widen: Dense
    narrow: Dense
    own_norm: LayerNorm
    feedforward_norm: LayerNorm
    cross_norm: LayerNorm | None
    sizes: BlockSizes = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, sizes: BlockSizes, in_decoder: bool):
        self.own = Heads(rng, sizes.width, sizes.heads)
        self.cross = Heads(rng, sizes.width, sizes.heads) if in_decoder else None
        self.widen = Dense(rng, sizes.width, sizes.feedforward)
        self.narrow = Dense(rng, sizes.feedforward, sizes.width, gain=_RESIDUAL_GAIN)
        self.own_norm = LayerNorm(sizes.width)
        self.feedforward_norm = LayerNorm(sizes.width)
        self.cross_norm = LayerNorm(sizes.width) if in_decoder else None
        self.sizes = sizes

    def __call__(
        self, x: Hidden, random: RandomStream | None, encoded: Hidden | None = None, first_needed: int = 0
    ) -> Hidden:
        """The tokens from `first_needed` on; earlier ones are only attended to. The decoder gives `encoded`."""

        def added(x: Hidden, change: Hidden) -> Hidden:
            return x + drop_features(change, self.sizes.dropout, random)

        query, key, value = self.own.split(x, x)
        answers = prob_sparse(query, key, value, self.sizes.factor, causal=self.cross is not None, random=random)
        needed = x[..., first_needed:]
        from_own = self.own.join(answers[..., first_needed:])
        x = self.own_norm(added(needed, from_own))

        if self.cross and self.cross_norm and encoded is not None:
            query, key, value = self.cross.split(x, encoded)
            from_encoder = self.cross.join(attend(query, key, value))
            x = self.cross_norm(added(x, from_encoder))

        wide = swish(self.widen(x))
        return self.feedforward_norm(added(x, self.narrow(wide)))


def distil(convolution: Convolution, x: Hidden) -> Hidden:
    """Convolution, ELU and max-pooling over three tokens, which halves their number."""
    convolved = convolution(x, _TOKEN_AXIS)
    features, batch, tokens = convolved.shape
    pairs = pad(convolved, _TOKEN_AXIS, after=tokens % 2, mode="edge").reshape(features, batch, -1, 2)
    centre, after = jnp.moveaxis(pairs, -1, 0)
    before = jnp.concatenate([centre[..., :1], after[..., :-1]], _TOKEN_AXIS)  # the first has none, so itself
    pooled = jnp.maximum(jnp.maximum(before, centre), after)
    return jax.nn.elu(pooled)  # ELU only rises, so pooling may come first


class EncoderStack(eqx.Module):
    """Blocks, with distilling between each and the next."""

    blocks: list[Block]
    distillers: list[Convolution]

    def __init__(self, rng: np.random.Generator, sizes: BlockSizes, layers: int):
        self.blocks = [Block(rng, sizes, in_decoder=False) for _ in range(layers)]
        self.distillers = [Convolution(rng, sizes.width, sizes.width, NEIGHBOURS) for _ in range(layers - 1)]

    def __call__(self, x: Hidden, random: RandomStream | None) -> Hidden:
        *earlier_blocks, last_block = self.blocks
        for block, convolution in zip(earlier_blocks, self.distillers, strict=True):
            x = distil(convolution, block(x, random))
        return last_block(x, random)
