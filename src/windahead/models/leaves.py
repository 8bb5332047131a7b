"""LightGBM's trees run as table look-ups, which spares the second that LightGBM takes to import.

Each leaf is a bit. A feature's value rules out the leaves on the far side of each split on it, and once every feature
has had its say, one bit of each tree is left. The idea is QuickScorer's (Lucchese and others, 2015).
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from windahead import parallel

_BITS, _ALL = 32, 2**32 - 1
_WORDS_AT_ONCE = 100_000
Split = tuple[int, Any, int, int]  # a feature, a threshold or a set of categories, and the leaves to the left and right


class LeafTables:
    """For rows without gaps. A tree takes a word for each 32 of its leaves."""

    def __init__(self, text: str):
        values, by_feature = list[np.ndarray](), defaultdict[int, list[tuple[int, Any, int, int]]](list)
        start = []
        for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
            tree = {key: words.split() for key, _, words in (line.partition("=") for line in block.splitlines())}
            leaves = np.array(tree["leaf_value"], float)
            for feature, test, left, right in _splits(tree):
                for shift in range(0, len(leaves), _BITS):
                    by_feature[feature].append(
                        (len(values) + shift // _BITS, test, left >> shift & _ALL, right >> shift & _ALL)
                    )
            for part in parallel.batches(len(leaves), _BITS):
                start.append(2 ** len(leaves[part]) - 1)
                values.append(np.concatenate([leaves[part], np.zeros(_BITS + 1 - len(leaves[part]))]))
        self._values = np.array(values)
        self._start = np.array(start, np.uint32)
        self._features = {feature: _table(splits, len(values)) for feature, splits in by_feature.items()}

    def __call__(self, x: Float[np.ndarray, "row feature"]) -> Float[np.ndarray, " row"]:
        bins = [(table, np.searchsorted(edges, x[:, feature])) for feature, (edges, table) in self._features.items()]
        sums, offsets = np.empty(len(x)), np.arange(len(self._values), dtype=np.int32) * (_BITS + 1)
        for part in parallel.batches(len(x), _WORDS_AT_ONCE // len(offsets)):
            left = np.tile(self._start, (part.stop - part.start, 1))
            for table, index in bins:
                left &= table.take(index[part], 0)
            sums[part] = self._values.take(np.bitwise_count(left - 1) + offsets).sum(1)
        return sums


def _splits(tree: dict[str, list[str]]) -> Iterator[Split]:
    children = list(zip(map(int, tree["left_child"]), map(int, tree["right_child"]), strict=True))
    below = [0] * len(children)
    for node in reversed(range(len(children))):  # a node is numbered after its parent, and a leaf by its complement
        left, right = (below[child] if child >= 0 else 1 << ~child for child in children[node])
        below[node], test = left | right, float(tree["threshold"][node])
        if int(tree["decision_type"][node]) & 1:
            first, end = map(int, tree["cat_boundaries"][int(test) : int(test) + 2])
            bits = np.unpackbits(np.array(tree["cat_threshold"][first:end], "<u4").view(np.uint8), bitorder="little")
            yield int(tree["split_feature"][node]), np.flatnonzero(bits), left, right
        else:
            yield int(tree["split_feature"][node]), test, left, right


def _table(splits: list[tuple[int, Any, int, int]], words: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges of a feature's bins, and for each bin the leaves that it leaves possible."""
    word, tests, left, right = zip(*splits, strict=True)
    if isinstance(tests[0], float):
        edges = np.unique(tests)
        goes_left = np.append(edges, np.inf) <= np.array(tests)[:, None]
    else:
        edges = np.arange(-1.0, max(categories.max() for categories in tests) + 1)
        goes_left = np.zeros((len(tests), len(edges) + 1), bool)
        for row, categories in zip(goes_left, tests, strict=True):
            row[categories + 1] = True
    table = np.full((words, len(edges) + 1), _ALL, np.uint32)
    ruled_out = np.where(goes_left, np.array(right, np.uint32)[:, None], np.array(left, np.uint32)[:, None])
    np.bitwise_and.at(table, np.array(word), ~ruled_out)
    return edges, table.T.copy()
