import jax.numpy as jnp
import numpy as np

from windahead.models.nn.packing import Grouped, Packing, StepView, pack

FOUR_GROUPS = Grouped(own=[np.full(2, group, "f4") for group in range(4)], shared=np.array([9], "f4"))


def test_a_network_comes_back_from_its_vector():
    net = {"bias": np.array([1, 2]), "weight": np.array([[3, 4], [5, 6]])}
    assert pack(net).tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_equal(Packing.of(net).unpack(pack(net)), net)


def test_a_step_takes_and_changes_one_groups_weights_and_the_shared_ones():
    view = StepView.of(FOUR_GROUPS)
    whole = jnp.asarray(pack(FOUR_GROUPS))
    group = jnp.array(2)
    part = view.take(whole, group)
    assert part.tolist() == [2, 2, 9]
    assert view.put_back(whole, -part, group).tolist() == [0, 0, 1, 1, -2, -2, 3, 3, -9]


def test_a_groups_own_weights_move_further_by_the_root_of_the_number_of_groups():
    assert StepView.of(FOUR_GROUPS).strides(3).tolist() == [2, 2, 1]
