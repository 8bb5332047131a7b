"""How long states hold: by the fleet's own history, and where that is silent, by a rule of thumb."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, parallel
from windahead.clock import HOUR
from windahead.features.shrinkage import shrink
from windahead.fleet.task import Task
from windahead.postprocess.states.detector import Detector
from windahead.postprocess.states.expectation import ZERO, Expectation
from windahead.postprocess.states.signs import SEEN_OVER, Kind, Signs

AGE_CLASSES = 12  # by the doublings of a state's age in steps: up to 1, 2 to 3, 4 to 7 and so on
HEAD_START = HOUR  # a state that has just begun is taken to be this old
_USUAL_FRAILTY = 0.25  # with this, a state has an 84% probability of lasting as long again as it has
_STRENGTH = 30.0  # past cases that count as much as the rule of thumb
_MOST_CASES, _MOST_ORIGINS, _CASES_AT_ONCE = 20_000, 2000, 2000  # origins times farms, in the sample of the past
_CAP_MARGIN = 0.02  # of capacity

Holds = Float[np.ndarray, "kind age lead"]


def lasting(age: np.ndarray, ahead: np.ndarray, frailty: float = _USUAL_FRAILTY) -> np.ndarray:
    """The probability that a state of `age` seconds lasts so many more. The longer it has lasted, the longer it will.

    Most stops are reset within the hour, some wait for a crew, and a few for a crane or a cable: a Lomax distribution.
    `frailty` is its shape: the higher, the sooner states end.
    """
    return (1 + ahead / (age + HEAD_START)) ** -frailty


def lead_knots(horizon: int) -> Int[np.ndarray, " lead"]:
    """The leads at which holds are kept: 1, 2, 4 and so on, and the horizon."""
    return np.unique(np.append(2 ** np.arange(horizon.bit_length()), horizon))


def usual_holds(step: int, horizon: int) -> Holds:
    ages = 1.5 * 2.0 ** np.arange(AGE_CLASSES) * step  # the middle of each class
    holds = np.tile(lasting(ages[:, None], lead_knots(horizon) * step), (len(Kind), 1, 1))
    holds[Kind.WORKING] = 0
    holds[Kind.GROWN] = 1  # turbines are not taken down again
    return holds.astype(np.float32)


def age_class(age: np.ndarray, step: int) -> np.ndarray:
    return np.log2((age // step).clip(1)).astype(int).clip(max=AGE_CLASSES - 1)


def probability(holds: Holds, signs: Signs, step: int, horizon: int) -> Float[np.ndarray, "lead origin farm"]:
    """That each farm's state holds at each lead. A farm that has been down all along stays so."""
    to_leads = arrays.interpolation(np.log(np.arange(1, horizon + 1)), np.log(lead_knots(horizon)))
    by_lead = holds[signs.kind, age_class(signs.proven_age, step)] @ to_leads.T
    by_lead *= signs.belief[..., None]
    by_lead[(signs.age >= SEEN_OVER) & (signs.kind == Kind.DOWN)] = 1
    return by_lead.transpose(2, 0, 1)


def fit_holds(task: Task, expectation: Expectation) -> Holds:
    """From the states found at past origins, and how often the later readings ruled them out."""
    farms = len(task.history.farms)
    count = min(_MOST_CASES // farms, _MOST_ORIGINS, len(task.times))
    sample = task.draw_origins(max(count, 2), task.rng("states"))
    detect = Detector(expectation, task.delay)
    offsets = lead_knots(task.horizon)[:, None] * task.step
    usual = usual_holds(task.step, task.horizon)

    def tally(part: slice) -> np.ndarray:
        known = sample.at(part)
        signs = detect(known)
        hindsight = replace(known, origins=np.full_like(known.origins, task.until))
        later = known.origins + offsets - task.until
        (potential,) = hindsight.measured(["power"], later)
        classes = expectation.classes(hindsight, later, potential)
        has_ended, would_show = _ends(expectation, expectation.rows(known), signs, potential, classes)
        totals = np.zeros((2, *usual.shape))
        for total, values in zip(totals, (would_show - has_ended, would_show), strict=True):
            np.add.at(total, (signs.kind, age_class(signs.proven_age, task.step)), values.transpose(1, 2, 0))
        return totals

    held, tried = np.sum(parallel.each(tally, parallel.batches(len(sample.origins), _CASES_AT_ONCE // farms)), 0)
    holds = shrink(held, tried, towards=usual, strength=_STRENGTH).clip(0, 1)
    return np.minimum.accumulate(holds, -1).astype(np.float32)


def _ends(
    expectation: Expectation, rows: np.ndarray, signs: Signs, potential: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each later reading rules its state out, and the probability that it would if the state had ended.

    In a calm a farm that is back reads zero all the same, so such a reading counts for little. A derated farm is
    back once it has come more than halfway, in proportion, from its level to its peak.
    """
    peaks = expectation.peaks[rows]
    kinds = [signs.kind == kind for kind in (Kind.DOWN, Kind.DERATED, Kind.CAPPED)]
    most = np.select(kinds, [ZERO * peaks, np.sqrt(signs.scale) * peaks, signs.held_at + _CAP_MARGIN], np.inf)
    is_stuck = signs.kind == Kind.STUCK
    has_ended = np.where(is_stuck, potential != signs.held_at, potential > most)
    would_show = np.where(is_stuck, 1, 1 - expectation.probability_below(rows, classes, most / peaks))
    counts = ~np.isnan(potential) & (is_stuck | np.isfinite(most))
    return has_ended * counts, would_show * counts
