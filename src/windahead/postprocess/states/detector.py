"""Which state each farm is in at an origin, and since when.

Each state is a guess at why the latest readings are what they are. Its evidence is the logarithm of how much likelier
they are under it than for a working farm, added up from the newest reading back. The guess with the most evidence to
spare wins, and the state began where the sum was largest.
"""

import numpy as np
from jaxtyping import Int

from windahead import arrays
from windahead.clock import HOUR, MINUTE
from windahead.fleet.fleet import Known
from windahead.postprocess.states import plateaus
from windahead.postprocess.states.expectation import CLASS_POWER, ZERO, Expectation
from windahead.postprocess.states.levels import Levels
from windahead.postprocess.states.signs import NEEDED, SEEN_OVER, Guess, Kind, Sample, Signs

# The past is sampled ever more sparsely, at strides that visit all hours of the day.
_MINUTES = np.array([0, 20, 40, 60, 90])
_HOURS = np.array([2, 3, 4, 6, 8, 10, *range(12, 48, 3), *range(48, 120, 7), *range(127, 336, 19)])
_LAGS = np.concatenate([_MINUTES * MINUTE, _HOURS * HOUR, [SEEN_OVER]])

_SURE_AFTER = 2.0  # each so much evidence to spare takes away two thirds of the doubt
_TIME_PROVEN = 90 * MINUTE  # by each unit of evidence, so that zeros in a calm make a state no older
_DIPPED_BEFORE = 4 * HOUR  # a cap that is this much older than a run of equal readings has let the farm dip under it


class Detector:
    """Finds the states of the farms that `expectation` is for. Readings are usually `delay` seconds old."""

    def __init__(self, expectation: Expectation, delay: int):
        self._expectation = expectation
        self._delay = delay
        self._levels = Levels(expectation)

    def __call__(self, known: Known) -> Signs:
        """`known` must hold the whole fleet, since farms are judged by their neighbours."""
        sample = self._sample(known)
        down, *scaled = self._levels(sample)
        guesses = [self._with_overruns(down, sample, known), *scaled, *plateaus.caps(self._expectation, sample)]
        return _with_stuck_meters(self._best(guesses, sample), plateaus.repeats(known, self._delay))

    def _sample(self, known: Known) -> Sample:
        expectation = self._expectation
        rows = expectation.rows(known)
        lags = np.unique(_LAGS // known.step * known.step)
        offsets = -self._delay - lags[:, None]
        (potential,) = known.measured(["power"], offsets)
        return Sample(lags, rows, potential / expectation.peaks[rows], expectation.classes(known, offsets, potential))

    def _with_overruns(self, down: Guess, sample: Sample, known: Known) -> Guess:
        """Work often takes longer than announced, so zeros that go on from a declared stop need no evidence."""
        if not known.fleet.meters.declares:
            return down
        plant, _ = known.fleet.meters.declared(
            known.origins, known.origins - self._delay - sample.lags[:, None], known.farms
        )
        has_run_since = np.logical_or.accumulate(sample.power > ZERO)
        was_stopped = (plant.available == 0) & (plant.built > 0) & ~has_run_since
        overruns = was_stopped.any(0) & (sample.power[0] <= ZERO)
        return down._replace(spare=down.spare + NEEDED[Kind.DOWN] * overruns)

    def _best(self, guesses: list[Guess], sample: Sample) -> Signs:
        """The first guess is that of being down, which outweighs any state that came before it."""
        spares = np.stack([guess.spare for guess in guesses])
        best = np.where(spares[0] > 0, 0, spares.argmax(0))
        spare = np.choose(best, spares).clip(0)
        is_found = spare > 0

        has_reading = ~np.isnan(sample.power)
        newest_lag = sample.lags[has_reading.argmax(0)]
        age = _age(sample, np.choose(best, [guess.first for guess in guesses]), newest_lag)
        evidence = spare + np.choose(best, [NEEDED[guess.kind] for guess in guesses])
        return Signs(
            kind=np.where(is_found, np.choose(best, [guess.kind for guess in guesses]), Kind.WORKING),
            scale=np.where(is_found, np.choose(best, [guess.scale for guess in guesses]), 1).astype(np.float32),
            held_at=np.choose(best, [guess.held_at for guess in guesses]).astype(np.float32),
            age=age,
            staleness=self._delay + newest_lag,
            proven_age=np.minimum(age, evidence * _TIME_PROVEN).astype(int),
            belief=1 - np.exp(-spare / _SURE_AFTER),
            expected=CLASS_POWER[sample.classes[0]] * self._expectation.peaks[sample.rows],
        )


def _age(sample: Sample, first: Int[np.ndarray, "origin farm"], newest_lag: np.ndarray) -> np.ndarray:
    """A state that goes back to a farm's oldest sample, over a week ago, counts as older than all that is seen."""
    first_lag = sample.lags[first]
    has_always_held = (first >= arrays.last_true(~np.isnan(sample.power))) & (first_lag > SEEN_OVER // 2)
    return np.where(has_always_held, SEEN_OVER, (first_lag - newest_lag).clip(0))


def _with_stuck_meters(signs: Signs, repeats: plateaus.Repeats) -> Signs:
    """A cap that binds gives equal readings too, but it lets the farm dip under it."""
    is_capped = signs.kind == Kind.CAPPED
    is_brief = repeats.times < plateaus.REPEATS_SEEN // 2  # a longer run may be older than it is seen to be
    has_dipped = is_capped & is_brief & (signs.age > repeats.age + _DIPPED_BEFORE)
    age = np.where(is_capped, np.maximum(repeats.age, signs.age), repeats.age)
    one = np.ones_like(signs.scale)
    stuck = Signs(np.array(Kind.STUCK), one, repeats.value, age, repeats.staleness, age, one, signs.expected)
    return Signs(*(np.where(repeats.is_stuck & ~has_dipped, new, old) for new, old in zip(stuck, signs, strict=True)))
