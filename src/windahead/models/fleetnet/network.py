"""One member of the ensemble. It sums up each farm's past once, and joins that with the weather at each lead."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from windahead.features.feature_set import Batch
from windahead.features.selection import LEAD_BASES, SHARED_AHEAD, SHARED_PAST
from windahead.models.fleetnet.backend import Backend, layer
from windahead.models.fleetnet.head import RAW_OUTPUTS, mean_and_knots
from windahead.models.nn.weights import Tensor, Weight, Weights, normal, swish, zeros

ROWS = 2304  # (origin, farm, lead) examples in a batch
_SUMMARIES = 8  # of its cohort, that a farm reads
_TIMING_INPUTS = LEAD_BASES + 5  # then two harmonics of the day, each a sine and a cosine, and nearness

# A gain below one slows the learning of a weight, and one above speeds it up. What is particular to one farm has
# the least data, so it learns slowly.
_NEIGHBOURS_PAST_GAIN, _NEIGHBOURS_WEATHER_GAIN, _OWN_WEATHER_GAIN = 0.5, 0.7, 0.2
_LEAD_GATE_GAIN, _OUT_BIAS_GAIN = 2, 4
# The noise on inputs in training, as a multiple of the setting. It is strongest on other farms', which overfit first.
_OWN_PAST_NOISE, _NEIGHBOURS_WEATHER_NOISE = 0.4, 1.6
# Before any learning, the past counts fully at the origin, and by this much at a nearness of zero.
_PAST_AT_ZERO_NEARNESS = 0.43
_TIMING_START_GAIN, _OUT_START_GAIN = 0.7, 0.05


class FarmWeights(NamedTuple):
    """What is particular to each seat of each cohort. All zeros is a farm that training never saw."""

    offset: Weight  # (cohort, seat, unit, 1): added to the encoded past
    neighbours_past: Weight  # (cohort, seat, summary, input): sums up the first features of all seats
    weather: Weight  # (cohort, seat, input, unit): added to `ahead_in`
    neighbours_weather: Weight  # (cohort, seat, summary, input): sums up the weather of all seats


class Sizes(NamedTuple):
    width: int
    cohorts: int
    seats: int
    past: int  # features
    ahead: int


class Network(NamedTuple):
    farm: FarmWeights
    past_in: Weight  # (input, unit): from a farm's past and its summaries of the others'
    past_hidden: Weight  # (unit, unit)
    lead_gate: Weight  # (unit, lead base): how much each unit of the past counts along the horizon
    ahead_in: Weight  # (input, unit): from a farm's weather, its summaries of the others', and the timing
    hidden: Weight  # (unit, unit)
    out: Weight  # (unit, raw output)
    out_bias: Weight  # (raw output, timing input)

    @classmethod
    def untrained(cls, rng: np.random.Generator, sizes: Sizes) -> "Network":
        width, cohorts, seats, past, ahead = sizes
        weather_summaries = _SUMMARIES if ahead else 0
        farm = FarmWeights(
            offset=zeros(cohorts, seats, width, 1),
            neighbours_past=zeros(cohorts, seats, _SUMMARIES, seats * SHARED_PAST),
            weather=zeros(cohorts, seats, ahead + weather_summaries + _TIMING_INPUTS, width),
            neighbours_weather=zeros(cohorts, seats, weather_summaries, seats * min(ahead, SHARED_AHEAD)),
        )
        past_in = [normal(rng, past, width), normal(rng, _SUMMARIES, width)]
        ahead_in = [
            normal(rng, ahead, width),
            normal(rng, weather_summaries, width),
            normal(rng, _TIMING_INPUTS, width, gain=_TIMING_START_GAIN),
        ]
        return cls(
            farm=farm,
            past_in=np.vstack(past_in),
            past_hidden=normal(rng, width, width),
            lead_gate=zeros(width, LEAD_BASES),
            ahead_in=np.vstack(ahead_in),
            hidden=normal(rng, width, width),
            out=normal(rng, width, RAW_OUTPUTS, gain=_OUT_START_GAIN),
            out_bias=zeros(RAW_OUTPUTS, _TIMING_INPUTS),
        )

    @classmethod
    def from_weights(cls, weights: Weights) -> "Network":
        farm = FarmWeights(**{name: weights[f"farm_{name}"] for name in FarmWeights._fields})
        return cls(farm, **{name: weights[name] for name in cls._fields if name != "farm"})

    def weights(self) -> Weights:
        shared = {name: weight for name, weight in self._asdict().items() if name != "farm"}
        return {f"farm_{name}": weight for name, weight in self.farm._asdict().items()} | shared

    def without_neighbours(self) -> "Network":
        """The network with the weights on single neighbours at zero."""
        farm = self.farm._replace(
            neighbours_past=0 * self.farm.neighbours_past, neighbours_weather=0 * self.farm.neighbours_weather
        )
        return self._replace(farm=farm)

    def __call__(
        self, batch: Batch, cohort: int, is_familiar: Float[Tensor, " #seat"], backend: Backend
    ) -> Float[Tensor, "seat output lead origin"]:
        """The mean and then the knots, as shares of capacity. A farm that is not familiar does without its weights."""
        farm = FarmWeights(*(weights[cohort] * is_familiar[:, None, None] for weights in self.farm))
        nearness = batch.nearness.T
        timing = _timing_inputs(batch, backend)

        past = self._encode_past(batch, farm, backend)
        gate = self._gate(timing, nearness, backend)
        ahead = self._encode_ahead(batch, timing, farm, backend)
        past_at_each_lead = (past[:, :, None] * gate).reshape(ahead.shape)
        joined = swish(ahead + past_at_each_lead)
        joined = joined + swish(layer(self.hidden, joined, backend))

        raw = layer(self.out, joined, backend) + _OUT_BIAS_GAIN * self.out_bias @ timing
        return mean_and_knots(raw, batch.last_power.T, batch.staleness.T, nearness, backend)

    def _encode_past(self, batch: Batch, farm: FarmWeights, backend: Backend) -> Float[Tensor, "seat unit origin"]:
        past = batch.past.transpose(1, 2, 0)
        of_cohort = past[:, :SHARED_PAST].reshape(-1, past.shape[-1])
        of_cohort = of_cohort + backend.noise(*of_cohort.shape)
        summaries = _NEIGHBOURS_PAST_GAIN * farm.neighbours_past @ of_cohort
        own = past + _OWN_PAST_NOISE * backend.noise(*past.shape)
        encoded = layer(self.past_in, backend.xp.concatenate([own, summaries], 1), backend) + farm.offset
        return encoded + layer(self.past_hidden, swish(encoded), backend)

    def _gate(self, timing: Tensor, nearness: Tensor, backend: Backend) -> Float[Tensor, "unit lead origin"]:
        """How much each unit of the past counts at each lead."""
        learnt = 1 + _LEAD_GATE_GAIN * self.lead_gate @ timing[:LEAD_BASES]
        fading = _PAST_AT_ZERO_NEARNESS + (1 - _PAST_AT_ZERO_NEARNESS) * nearness
        gate = learnt.reshape(-1, *nearness.shape) * fading
        return backend.unfused(gate)  # fused with its use, its gradient takes a third of a step's time

    def _encode_ahead(
        self, batch: Batch, timing: Tensor, farm: FarmWeights, backend: Backend
    ) -> Float[Tensor, "seat unit lead*origin"]:
        ahead = batch.ahead.transpose(1, 3, 2, 0)
        seats, features, leads, origins = ahead.shape
        inputs = [backend.xp.broadcast_to(timing, (seats, *timing.shape))]
        if features:
            of_cohort = ahead[:, :SHARED_AHEAD].reshape(-1, leads * origins)
            of_cohort = of_cohort + _NEIGHBOURS_WEATHER_NOISE * backend.noise(*of_cohort.shape)
            summaries = _NEIGHBOURS_WEATHER_GAIN * farm.neighbours_weather @ of_cohort
            own = ahead + backend.noise(seats, features, 1, origins)  # the same at all leads, as a run's error is
            inputs = [own.reshape(seats, features, -1), summaries, *inputs]
        weights = self.ahead_in + _OWN_WEATHER_GAIN * farm.weather
        return layer(weights, backend.xp.concatenate(inputs, 1), backend)


def _timing_inputs(batch: Batch, backend: Backend) -> Float[Tensor, "input lead*origin"]:
    """The lead as overlapping triangles along the horizon, two harmonics of the day, and nearness."""
    xp = backend.xp
    lead_position, sin, cos = batch.timing.transpose(2, 1, 0)
    peaks = np.arange(LEAD_BASES, dtype=np.float32)[:, None, None]
    triangles = xp.maximum(1 - xp.abs(lead_position - peaks), 0)
    rest = xp.stack([sin, cos, 2 * sin * cos, cos * cos - sin * sin, batch.nearness.T])
    return backend.unfused(xp.concatenate([triangles, rest]).reshape(_TIMING_INPUTS, -1))
