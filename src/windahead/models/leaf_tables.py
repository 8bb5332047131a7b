"""LightGBM's trees, evaluated by table look-ups. The idea is QuickScorer's (Lucchese and others, 2015).

Each leaf is a bit. A feature's value rules out the leaves on the far side of each split on it, and once every feature
has had its say, one bit of each tree is left.

LightGBM could do this itself. `benchmarks/run trees` shows why it does not: importing it takes longer than a whole
forecast, and it is slower on many rows too. The tests hold the two to the same numbers.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt32

from windahead import parallel

_BITS = 32  # in a word; a tree takes one word for each 32 of its leaves
_ALL_LEAVES = 2**_BITS - 1
_WORDS_AT_ONCE = 100_000  # few enough to stay in the processor's cache
_IS_CATEGORICAL = 1  # the bit of LightGBM's decision_type

Tree = dict[str, list[str]]  # the lines of a tree in LightGBM's text, as key=words


class _Split(NamedTuple):
    test: float | np.ndarray  # rows go left up to this threshold, or in these categories
    word: int  # among those of all trees
    left_leaves: int  # as bits of that word
    right_leaves: int


class _FeatureTable(NamedTuple):
    edges: Float[np.ndarray, " edge"]  # between the bins of the feature's values
    possible_leaves: UInt32[np.ndarray, "bin word"]


class LeafTables:
    """A callable that gives what `Booster.predict` does, for rows without gaps."""

    def __init__(self, text: str):
        leaf_values: list[np.ndarray] = []
        all_leaves: list[int] = []
        splits: dict[int, list[_Split]] = defaultdict(list)
        for tree in _trees_in(text):
            for feature, split in _splits_of(tree, first_word=len(leaf_values)):
                splits[feature].append(split)
            values = np.array(tree["leaf_value"], float)
            for word in parallel.batches(len(values), _BITS):
                count = len(values[word])
                all_leaves.append(2**count - 1)
                leaf_values.append(np.pad(values[word], (0, _BITS + 1 - count)))  # a word with no leaf left adds zero
        self._leaf_values = np.array(leaf_values)
        self._all_leaves = np.array(all_leaves, np.uint32)
        self._tables = {feature: _table(on_it, len(all_leaves)) for feature, on_it in splits.items()}

    def __call__(self, rows: Float[np.ndarray, "row feature"]) -> Float[np.ndarray, " row"]:
        bins = {feature: np.searchsorted(table.edges, rows[:, feature]) for feature, table in self._tables.items()}
        words = len(self._all_leaves)
        word_starts = np.arange(words, dtype=np.int32) * (_BITS + 1)
        sums = np.empty(len(rows))
        for part in parallel.batches(len(rows), _WORDS_AT_ONCE // words):
            remaining = np.tile(self._all_leaves, (part.stop - part.start, 1))
            for feature, table in self._tables.items():
                remaining &= table.possible_leaves.take(bins[feature][part], 0)
            leaf = np.bitwise_count(remaining - 1)  # the place of the one bit, or _BITS where there is none
            sums[part] = self._leaf_values.take(word_starts + leaf).sum(1)
        return sums


def _trees_in(text: str) -> Iterator[Tree]:
    _, *blocks = text.partition("end of trees")[0].split("\nTree=")
    for block in blocks:
        lines = (line.partition("=") for line in block.splitlines())
        yield {key: words.split() for key, _, words in lines}


def _splits_of(tree: Tree, first_word: int) -> Iterator[tuple[int, _Split]]:
    """Each split's feature, and what it rules out in each of the tree's words."""
    leaves_below = [0] * len(tree["left_child"])

    def leaves_of(child: int) -> int:
        return leaves_below[child] if child >= 0 else 1 << ~child  # a leaf is numbered by its complement

    for node in reversed(range(len(leaves_below))):  # a node is numbered after its parent
        left = leaves_of(int(tree["left_child"][node]))
        right = leaves_of(int(tree["right_child"][node]))
        leaves_below[node] = left | right
        test = _test_of(tree, node)
        for word, shift in enumerate(range(0, len(tree["leaf_value"]), _BITS), first_word):
            split = _Split(test, word, left >> shift & _ALL_LEAVES, right >> shift & _ALL_LEAVES)
            yield int(tree["split_feature"][node]), split


def _test_of(tree: Tree, node: int) -> float | np.ndarray:
    threshold = float(tree["threshold"][node])
    if not int(tree["decision_type"][node]) & _IS_CATEGORICAL:
        return threshold
    number = int(threshold)  # of a set of categories, which is stored as bits
    start, end = map(int, tree["cat_boundaries"][number : number + 2])
    words = np.array(tree["cat_threshold"][start:end], "<u4")
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))


def _table(splits: list[_Split], words: int) -> _FeatureTable:
    tests, word_of_split, left_leaves, right_leaves = zip(*splits, strict=True)
    if isinstance(tests[0], float):
        edges = np.unique(tests)
        goes_left = np.append(edges, np.inf) <= np.array(tests)[:, None]
    else:  # a bin for -1, one for each category, and one for all beyond
        edges = np.arange(-1.0, max(categories.max() for categories in tests) + 1)
        goes_left = np.zeros((len(tests), len(edges) + 1), bool)
        for by_bin, categories in zip(goes_left, tests, strict=True):
            by_bin[categories + 1] = True
    left = np.array(left_leaves, np.uint32)[:, None]
    right = np.array(right_leaves, np.uint32)[:, None]
    ruled_out = np.where(goes_left, right, left)
    possible = np.full((words, len(edges) + 1), _ALL_LEAVES, np.uint32)
    np.bitwise_and.at(possible, np.array(word_of_split), ~ruled_out)
    return _FeatureTable(edges, possible.T.copy())
