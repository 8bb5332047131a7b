"""A network's weights as one vector, which the optimiser moves in one operation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import PyTreeDef
from jaxtyping import Array, Float, Int, PyTree


class Grouped(NamedTuple):
    """A network with weights for each of many groups. A step trains one group's, so its cost does not grow with them.

    The loss gets that group's weights alone in `own`, and its `number`.
    """

    own: list[PyTree]
    shared: PyTree
    number: Int[Array, ""] | None = None


def pack(net: PyTree) -> Float[np.ndarray, " weight"]:
    """All of a network's weights, end to end. Those of a `Grouped` are each group's own, then the shared ones."""
    return np.concatenate([np.ravel(array) for array in jax.tree.leaves(net)])


@dataclass(frozen=True)
class Packing:
    """What it takes to make a network again from its vector."""

    structure: PyTreeDef
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, net: PyTree) -> "Packing":
        arrays, structure = jax.tree.flatten(net)
        return cls(structure, tuple(array.shape for array in arrays))

    def unpack(self, vector: Float[Array | np.ndarray, " weight"]) -> PyTree:
        arrays = []
        start = 0
        for shape in self.shapes:
            end = start + math.prod(shape)
            arrays.append(vector[start:end].reshape(shape))
            start = end
        return jax.tree.unflatten(self.structure, arrays)


@dataclass(frozen=True)
class StepView:
    """The part of a network's vector that one step trains: one group's own weights, then the shared ones.

    Attributes:
        packing: Of that part, which is the network as the loss sees it.
        groups: How many groups there are, or 0 for a network that is not `Grouped`.
        own_size: The number of weights that each group has to itself.
    """

    packing: Packing
    groups: int
    own_size: int

    @classmethod
    def of(cls, net: PyTree) -> "StepView":
        if not isinstance(net, Grouped):
            return cls(Packing.of(net), groups=0, own_size=0)
        with_one_group = net._replace(own=net.own[:1])
        own_size = sum(array.size for array in jax.tree.leaves(with_one_group.own))
        return cls(Packing.of(with_one_group), len(net.own), own_size)

    def take(self, whole: Array, group: Int[Array, ""]) -> Array:
        """The part of `whole` that a step for `group` trains."""
        if self._takes_all_of(whole):
            return whole
        own = jax.lax.dynamic_slice(whole, [group * self.own_size], [self.own_size])
        return jnp.concatenate([own, whole[self._shared_start :]])

    def put_back(self, whole: Array, part: Array, group: Int[Array, ""]) -> Array:
        """`whole`, with `part` in the place that `take` took it from."""
        if self._takes_all_of(whole):
            return part
        whole = jax.lax.dynamic_update_slice(whole, part[: self.own_size], [group * self.own_size])
        return jax.lax.dynamic_update_slice(whole, part[self.own_size :], [self._shared_start])

    def strides(self, size: int) -> Float[Array, " weight"] | int:
        """For each of a part's `size` weights, the factor on its move and its decay.

        A group's turn is rare, so it moves and decays as far as it would have if every step had updated it.
        """
        if self.groups < 2:
            return 1
        is_own = jnp.arange(size) < self.own_size
        return jnp.where(is_own, self.groups**0.5, 1)

    @property
    def _shared_start(self) -> int:
        return self.groups * self.own_size

    def _takes_all_of(self, array: Array) -> bool:
        is_counter = array.ndim == 0  # the optimiser's count of steps, beside its vectors
        return self.groups < 2 or is_counter
