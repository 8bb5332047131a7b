"""How likely a farm is to be shut at a wind, and the cut-out speed that its history shows. Speeds are in m/s."""

import numpy as np
from jaxtyping import Float

from windahead.fleet.hub_wind import USUAL_CUT_OUT_SPEED
from windahead.postprocess.calms import snap_to_zero
from windahead.postprocess.wind_history import SPEEDS, Binned, RunningCurves

RESTART_BELOW_CUT_OUT = 3.0  # turbines that stop at 25 usually start again at 20 to 23
WIND_ERROR = 2.5  # the standard deviation of a forecast gale: a tenth of its speed
SPREAD_OVER_A_FARM = 1.0  # half of the turbines meet this much more wind than the farm's mean, and half this much less
MOST_LIKELY = 0.95  # at any wind, since the storm may miss the farm, or the turbines may have a storm mode
_LEAST_CHANCE = 0.02  # a smaller one is among the model's ordinary errors. It is passed 6 m/s below the cut-out.

# Before any history, most farms are near the usual speed. The rest may be anywhere: above it with a storm mode, and on
# either side if the wind that they are given is biased.
_CANDIDATES = np.arange(16, 40.1, 0.25)
_USUAL_SHARE, _USUAL_DEVIATION = 0.8, 1.5
_HOURS_IN_A_SAMPLE = 4  # the hours of one storm are alike, so this many count as one
_SURE_WITHIN = 0.02  # of capacity; no mean is expected nearer than this to a bound, so that no reading is impossible


def chance_above(margin: np.ndarray) -> np.ndarray:
    """The probability that the real wind is above a limit, which the expected wind passes by `margin`.

    It is the normal distribution, in the approximation of Page (1977), which needs no SciPy and is good to 0.0002.
    """
    score = margin / np.float32(WIND_ERROR)
    return 0.5 + 0.5 * np.tanh(0.7978846 * score * (1 + 0.044715 * score * score))


def chances_of_shutdown(margin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities that at least half of a farm is shut, and that all of it is, by `physics.shutdown_margin`."""
    half = MOST_LIKELY * chance_above(margin + SPREAD_OVER_A_FARM)
    whole = MOST_LIKELY * chance_above(margin - SPREAD_OVER_A_FARM)
    return snap_to_zero(half, below=_LEAST_CHANCE), snap_to_zero(whole, below=_LEAST_CHANCE)


def learn_cut_out(history: Binned, curves: RunningCurves) -> Float[np.ndarray, " farm+1"]:
    """The wind at which each farm's output halves, and last that for a new farm: the medians of Bayes' posteriors.

    A farm that has met no strong wind keeps the usual speed. The fleet as a whole counts as one more farm's history.
    """
    half, whole = chances_of_shutdown(SPEEDS[:, None] - _CANDIDATES)
    share_running = 1 - (half + whole) / 2  # speed, candidate
    running = curves(SPEEDS[:, None], curves.farms).T

    def log_likelihood(farm: int) -> Float[np.ndarray, " candidate"]:
        expected = (running[farm, :, None] * share_running).clip(_SURE_WITHIN, 1 - _SURE_WITHIN)
        energy, lacking = history.energy[farm], history.hours[farm] - history.energy[farm]
        return (energy @ np.log(expected) + lacking @ np.log(1 - expected)) / _HOURS_IN_A_SAMPLE

    own = np.array([log_likelihood(farm) for farm in range(len(running))])
    of_the_others = (own.sum(0) - own) / max(len(own) - 1, 1)
    evidence = np.vstack([own + of_the_others, own.mean(0)])
    posterior = _prior() * np.exp(evidence - evidence.max(1, keepdims=True))
    cumulative = posterior.cumsum(1)
    return _CANDIDATES[(cumulative < cumulative[:, -1:] / 2).sum(1)].astype(np.float32)


def _prior() -> Float[np.ndarray, " candidate"]:
    near_usual = np.exp(-0.5 * ((_CANDIDATES - USUAL_CUT_OUT_SPEED) / _USUAL_DEVIATION) ** 2)
    return _USUAL_SHARE * near_usual / near_usual.sum() + (1 - _USUAL_SHARE) / len(_CANDIDATES)
