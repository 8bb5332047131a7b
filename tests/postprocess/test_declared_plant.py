"""A farm of 10 MW whose potential is uniform from 0 to 1, at the two hours after its last reading."""

import numpy as np
import polars as pl
import pytest
from helpers import frames, hours
from stepping import evidence, q, recent, uniform

from windahead.postprocess.capacity import TrainedCapacity
from windahead.postprocess.chain import apply_steps
from windahead.postprocess.plant import DeclaredPlant


def through_the_plant(tables):
    return apply_steps([DeclaredPlant()], uniform(tables), recent())


def announced(at=1, **amount):
    start, end, announced_at = hours(1, 2, at)
    outage = {"farm": "a", "start": start, "end": end, "announced_at": announced_at, **amount}
    return through_the_plant(frames({"a": [1, 2]}, outages=pl.DataFrame([outage])))


def reported(hours_so_far, before=10.0, **latest):
    tables = frames({"a": [1 + hour % 3 / 10 for hour in range(400)]})
    is_lately = pl.int_range(400) >= 400 - hours_so_far
    columns = {name: pl.when(is_lately).then(value).otherwise(before) for name, value in latest.items()}
    return through_the_plant(tables | {"measurements": tables["measurements"].with_columns(**columns)})


def test_an_outage_scales_its_own_hours_and_leaves_the_potential():
    forecast = announced(available_mw=4)
    assert forecast.mean.ravel() == pytest.approx([0.2, 0.5])
    assert [q(forecast, 10), q(forecast, 90)] == pytest.approx([0.04, 0.36])
    assert forecast.possible.ravel() == pytest.approx([0.5, 0.5])


def test_a_limit_caps():
    """The mean of min(x, 0.4) is 0.4 - 0.4² / 2."""
    forecast = announced(limit_mw=4)
    assert forecast.mean.ravel() == pytest.approx([0.32, 0.5], abs=0.005)
    assert [q(forecast, 10), q(forecast, 90)] == pytest.approx([0.1, 0.4])


def test_the_limit_caps_what_the_outage_has_scaled():
    forecast = announced(available_mw=5, limit_mw=4)
    assert [q(forecast, 50), q(forecast, 90)] == pytest.approx([0.25, 0.4])


def test_an_outage_does_nothing_before_it_is_announced():
    assert announced(at=1.5, available_mw=4).mean.ravel() == pytest.approx([0.5, 0.5])


def test_a_reported_availability_is_the_likelier_to_last_the_longer_it_has():
    """Just begun, it holds an hour with 2 ** -0.15 = 0.90. After a fortnight it is how the farm is."""
    means = [reported(span, available_mw=4).mean[0].item() for span in (1, 48, 400)]
    assert means[0] == pytest.approx(0.5 - 0.3 * 0.9013, abs=1e-3)
    assert means[0] > means[1] > means[2] == pytest.approx(0.2)


def test_a_passing_dip_lies_within_a_standing_availability():
    assert reported(1, before=4, available_mw=2).mean[0].item() == pytest.approx(0.2 - 0.1 * 0.9013, abs=1e-3)


@pytest.mark.parametrize("column", ["available_mw", "limit_mw"])
def test_a_report_that_is_filled_in_only_while_it_lasts_ends_with_it(column):
    tables = frames({"a": [1 + hour % 3 / 10 for hour in range(400)]})
    readings = tables["measurements"].with_columns(pl.when(pl.int_range(400) < 250).then(2.0).alias(column))
    assert through_the_plant(tables | {"measurements": readings}).mean.ravel() == pytest.approx([0.5, 0.5])


def test_a_reported_limit_caps():
    forecast = reported(400, limit_mw=4)
    assert [q(forecast, 10), q(forecast, 99)] == pytest.approx([0.1, 0.4], abs=1e-4)


def test_a_dated_capacity_sizes_the_forecast_and_the_potential():
    farms = pl.DataFrame({"farm": "a", "capacity_mw": [10, 40], "valid_from": hours(None, 2)})
    forecast = through_the_plant(frames({"a": [1, 2]}) | {"farms": farms})
    assert 40 * forecast.mean.ravel() == pytest.approx([5, 20])
    assert 40 * forecast.possible.ravel() == pytest.approx([5, 20])


def test_an_edited_capacity_changes_neither_what_the_model_reads_nor_the_megawatts():
    power = {"a": [1 + hour % 3 for hour in range(60)]}
    step = TrainedCapacity.fit(evidence(frames(power)))
    forecast = uniform(frames(power, capacity=20.0))
    assert step.restored(forecast.known).measured(["power"], np.array(0)).item() == pytest.approx(0.3)
    assert 20 * step.apply(forecast, recent()).mean.ravel() == pytest.approx([5, 5])
