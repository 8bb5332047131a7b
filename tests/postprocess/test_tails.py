import numpy as np
import pytest
from helpers import breeze, frames
from stepping import BANDS, q, recent, uniform

from windahead.models.quantiles import KNOTS
from windahead.postprocess.tail_moves import TailMoves
from windahead.postprocess.tails import Tails

TABLES = frames({"a": breeze(100)})
ONE_BAND = np.zeros(1, int)


def moves_of(outer):
    return TailMoves(outer=np.tile(outer, (BANDS, 4, 1)), reach=np.full((BANDS, 4, 2), 0.1))


def test_the_outer_knots_move_by_the_root_of_the_width_and_stay_in_order():
    """From q1 to q99 is 0.25, whose root is 0.5. The moved q96 would pass q99, and takes it along."""
    before = uniform(TABLES, 0.3, 0.3 + 0.25 / 0.98)
    after = Tails(moves=moves_of([0.2, 0.1, 0.1, 0])).apply(before, recent())
    moved = [q(after, percent) - q(before, percent) for percent in (1, 4, 10, 90, 96)]
    assert moved == pytest.approx([-0.1, -0.05, 0, 0, 0.05], abs=1e-6)
    assert q(after, 99) == q(after, 96)
    np.testing.assert_array_equal(after.mean, before.mean)


def test_a_certain_forecast_has_no_tails():
    knots = np.full((1, 1, len(KNOTS)), 0.4)
    moves = moves_of([1.0] * 4)
    np.testing.assert_array_equal(moves.with_extremes(moves.widened(knots, ONE_BAND), ONE_BAND), 0.4)


@pytest.mark.parametrize(("stops", "lowest"), [(0.004, 0.0), (0, 0.4)])
def test_the_lowest_quantile_is_learnt_from_stops_too_rare_for_q1(stops, lowest):
    """Power is uniform from 0.4 to 0.6, as forecast, but for a share of sudden stops."""
    rng = np.random.default_rng(0)
    outcome = rng.uniform(0.4, 0.6, (1, 12_000)) * (rng.random(12_000) >= stops)
    knots = np.tile(0.4 + 0.2 * KNOTS, (1, 12_000, 1))
    moves = TailMoves.fit(knots, outcome, ONE_BAND)
    extended = moves.with_extremes(moves.widened(knots[:, :1], ONE_BAND), ONE_BAND).ravel()
    assert extended[[0, 1, -1]] == pytest.approx([lowest, 0.402, 0.6], abs=0.04)


def test_without_outcomes_the_tails_are_the_usual_ones():
    moves = TailMoves.fit(np.tile(KNOTS, (1, 5, 1)), np.full((1, 5), np.nan), ONE_BAND)
    assert not moves.outer.any()
    np.testing.assert_allclose(moves.reach, TailMoves.usual(ONE_BAND).reach)
