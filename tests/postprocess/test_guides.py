import numpy as np
import polars as pl
import pytest
from helpers import frames

from windahead import load_fleet
from windahead.postprocess.guides import guides_of

KM_IN_A_DEGREE = 6371 * np.pi / 180


def guides(capacity=10.0, **columns):
    """Of the first of three farms."""
    tables = frames({name: [1, 2] for name in "abc"}, capacity)
    tables["farms"] = tables["farms"].with_columns(pl.Series(name, values) for name, values in columns.items())
    return guides_of(load_fleet(tables), np.array([0]), np.array([1, 2]))


def test_weight_grows_with_the_root_of_capacity():
    found = guides(capacity=[10.0, 10.0, 90.0])
    assert found.weights[0] == pytest.approx([1 / 4, 3 / 4])
    assert found.count == pytest.approx([16 / (1 + 9)])


@pytest.mark.parametrize(
    ("regions", "weights"),
    [(["x", "x", "y"], [1 / 1.2, 0.2 / 1.2]), (["z", "x", "y"], [0.5, 0.5]), ([None, None, "y"], [0.5, 0.5])],
)
def test_without_coordinates_the_region_counts_and_else_the_fleet(regions, weights):
    assert guides(region=regions).weights[0] == pytest.approx(weights)


def test_coordinates_come_before_the_region_and_hold_across_the_date_line():
    longitudes = [180.0, 180.0, -180 + 30 / KM_IN_A_DEGREE]
    found = guides(latitude=[0.0] * 3, longitude=longitudes, region=["x", "y", "x"])
    assert found.weights[0] == pytest.approx([8 / 9, 1 / 9], abs=1e-3)  # (30 + 30)³ is 8 times (0 + 30)³


def test_a_farm_without_coordinates_goes_by_its_region_among_farms_that_have_them():
    found = guides(latitude=[None, 1.0, 2.0], longitude=[None, 1.0, 2.0], region=["x", "y", "x"])
    assert found.weights[0] == pytest.approx([0.2 / 1.2, 1 / 1.2])
