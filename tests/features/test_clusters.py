import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, frames
from hypothesis import given
from hypothesis import strategies as st

import windahead
from windahead import InputError
from windahead.features.clustering.components import Components
from windahead.features.clustering.partitions import c_means, k_means
from windahead.features.cohorts import Cohorts
from windahead.fleet.groups import KnownGroups
from windahead.fleet.task import Task


def groups(table):
    return sorted(sorted(farms) for farms in table.group_by("cluster").agg("farm")["farm"].to_list())


def planted(sizes=(4, 6, 5), scales=(2, 5, 9)):
    rng = np.random.default_rng(0)
    names = [[f"{letter}{number}" for number in range(size)] for letter, size in zip("abc", sizes, strict=True)]
    return frames(
        {name: rng.uniform(0, scale, 500) for group, scale in zip(names, scales, strict=True) for name in group}
    ), names


@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([c_means, k_means]))
def test_the_objective_never_rises_and_memberships_add_up(seed, count, method):
    rng = np.random.default_rng(seed)
    partition = method(rng.normal(size=(12, 3)).round(seed % 2 * 5), count, rng)
    assert (np.diff(partition.objectives) <= 1e-9).all()
    np.testing.assert_allclose(partition.memberships.sum(1), 1)


def test_memberships_go_with_the_inverse_square_of_distance():
    points = np.array([0.0] * 5000 + [3.0] * 5000 + [1.0])[:, None]
    np.testing.assert_allclose(
        sorted(c_means(points, 2, np.random.default_rng(0)).memberships[-1]), [1 / 5, 4 / 5], atol=1e-3
    )


@pytest.mark.parametrize("method", ["fuzzy", "kmeans"])
def test_planted_groups_and_their_number_are_recovered(method, caplog):
    fleet, names = planted()
    assert groups(windahead.clusters(fleet, method=method)) == names
    assert "no wind speed" in caplog.text


def test_the_six_statistics_by_hand():
    fleet = frames({"a": [-1, 4] * 30})
    fleet["measurements"] = fleet["measurements"].with_columns(wind_speed=pl.Series([3.0, 9.0] * 30))
    row = windahead.clusters(fleet).to_dicts()[0]
    names = [f"{quantity}_{name}" for quantity in ("power", "speed") for name in ("max", "variance", "mean")]
    assert [row[name] for name in names] == pytest.approx([0.4, 0.04, 0.2, 9, 9, 6])
    assert row["cluster"] == "cluster-1"


@pytest.mark.parametrize("coordinates", [True, False])
def test_physics_groups_farms_that_share_their_weather_with_a_lag(coordinates):
    rng = np.random.default_rng(0)
    winds = rng.uniform(0, 9, (2, 900))
    fleet = frames(
        {f"{side}{lag}": np.roll(winds[k], lag) + rng.random(900) for k, side in enumerate("ab") for lag in range(4)}
    )
    if coordinates:
        fleet["farms"] = fleet["farms"].with_columns(latitude=np.repeat([50.0, 55], 4), longitude=np.arange(8) % 4 / 10)
    assert groups(windahead.clusters(fleet, 2, method="physics")) == [
        [f"{side}{lag}" for lag in range(4)] for side in "ab"
    ]


def test_a_users_grouping(simulated, tmp_path):
    assert groups(windahead.clusters(simulated, "region", out=tmp_path / "own.csv")) == [["sim-1", "sim-2"], ["sim-3"]]
    assert groups(windahead.clusters(simulated, tmp_path / "own.csv")) == [["sim-1", "sim-2"], ["sim-3"]]
    model = windahead.train(simulated, model="persistence", clusters={"sim-1": "x", "SIM-2": "y", "sim-3": "y"})
    assert set(windahead.forecast(model, simulated).filter(level="cluster")["unit"]) == {"x", "y"}
    with pytest.raises(InputError, match="no group for sim-2, sim-3"):
        windahead.clusters(simulated, {"sim-1": "x"})
    with pytest.raises(InputError, match="from 1 to 3"):
        windahead.clusters(simulated, 4)


def test_a_large_fleet_is_seated_with_its_neighbours_and_every_farm_once():
    rng = np.random.default_rng(0)
    winds = rng.uniform(0, 9, (3, 300))
    fleet = windahead.load_fleet(frames({f"f{k}": winds[k % 3] + rng.random(300) for k in range(45)}))
    seatings = Cohorts.fit(Task.of(fleet, 1, T0 + 300 * HOUR, 0)).seatings([*fleet.names[1:], "new"])
    members = [seating.farms[seating.members] for seating in seatings]
    assert sorted(np.concatenate(members)) == list(range(45))
    assert all(len(set(farms % 3)) == 1 for farms in members)


def test_the_fewest_components_that_reach_the_share_are_kept():
    values = np.linalg.qr(np.c_[np.ones(400), np.random.default_rng(0).normal(size=(400, 3))])[0][:, 1:] * np.sqrt(
        [6, 3, 1]
    )
    components = Components.fit(values, 0.7, kernel=False)
    assert components.explained == pytest.approx([0.6, 0.3, 0.1])
    np.testing.assert_allclose(components(values), values.T[:2], atol=1e-6)


def test_kernel_components_match_scikit_learns():
    from sklearn.decomposition import KernelPCA

    values = np.random.default_rng(0).normal(size=(150, 3)) * [3, 1, 1]
    theirs = KernelPCA(1, kernel="rbf", gamma=1 / (4 * values.var(0).sum())).fit_transform(values)[:, 0]
    assert abs(np.corrcoef(Components.fit(values, 0.7, kernel=True)(values)[0], theirs)[0, 1]) > 0.9999


def test_a_group_is_its_farms_by_capacity_and_a_short_gap_does_not_jolt_it():
    fleet = windahead.load_fleet(frames({"a": [30, 30, 15], "b": [2, None, 2]}, capacity=[30.0, 10.0]))
    group = KnownGroups.of_labels(fleet.as_of(np.array([T0 + 2 * HOUR])), ["g", "g"])
    np.testing.assert_allclose(group.measured(["power"], np.array([[-HOUR], [0]])).ravel(), [32 / 40, 17 / 40])


@pytest.mark.parametrize("level", ["cluster", "total"])
def test_a_forecast_of_a_group_is_shared_out_without_loss(level):
    fleet, _ = planted()
    tables = [
        windahead.forecast(windahead.train(fleet, model=name), fleet)
        for name in ("persistence", f"persistence@{level}")
    ]
    np.testing.assert_allclose(*(table.filter(level=level)["mean_mw"] for table in tables), rtol=1e-5)


@pytest.mark.parametrize("kernel", [False, True])
def test_a_constant_quantity_has_components_that_explain_nothing(kernel):
    values = np.full((50, 3), 7.0)
    components = Components.fit(values, 0.7, kernel)
    assert not any(components.explained)
    assert np.isfinite(components(values)).all()
