"""How JAX is set up, and how arrays reach it. Importing this module applies the settings."""

import os
from collections.abc import Callable
from operator import itemgetter
from typing import TypeVar

import jax
import numpy as np
from platformdirs import user_cache_path

from windahead import parallel

Tree = TypeVar("Tree")  # arrays, nested in tuples, lists or modules
Outputs = TypeVar("Outputs")

COMPILER_OPTIONS: dict[str, str | bool | int] = {"xla_cpu_prefer_vector_width": 512}  # in bits, where a CPU has them
_CACHE_FROM_SECONDS = 0.1  # code that takes this long to compile is kept on disk

# Each thread then runs its own network on its own core, where a queue would run them one after another.
jax.config.update("jax_cpu_enable_async_dispatch", False)

# A GPU's memory is taken as it is needed, so that a retraining or another job can share it.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

if not jax.config.values["jax_compilation_cache_dir"]:
    jax.config.update("jax_compilation_cache_dir", str(user_cache_path("windahead") / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", _CACHE_FROM_SECONDS)


def on_device(tree: Tree) -> Tree:
    """The same arrays on JAX's device: the GPU if there is one. Those that are there already are not copied."""
    return jax.device_put(tree)


def rows_of(tree: Tree, rows: np.ndarray | jax.Array) -> Tree:
    """The same `rows`, along the first axis, of every array in `tree`."""
    return jax.tree.map(itemgetter(rows), tree)


def in_batches(function: Callable[[Tree], Outputs], inputs: Tree, size: int) -> Outputs:
    """Apply a compiled function along the first axis, in batches of one `size` so that it compiles once."""
    count = len(jax.tree.leaves(inputs)[0])
    results = []
    for batch in parallel.batches(count, size):
        rows = np.arange(batch.start, batch.start + size).clip(max=count - 1)  # the last row pads the last batch
        results.append(function(on_device(rows_of(inputs, rows))))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
