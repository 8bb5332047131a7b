"""What a search over a model's settings is to try."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from windahead.errors import InputError, flags_in_use, typed
from windahead.models.own_settings import as_json
from windahead.models.recipes import Recipe

SCORES = ("farm_rmse", "farm_pinball", "total_rmse", "total_pinball")
Space = Mapping[str, Sequence[object]]  # the values to try for each setting
RecipeMaker = Callable[[Mapping[str, object] | None], list[Recipe]]  # the user's models, with some settings


@dataclass(frozen=True)
class Search:
    """A model, the values to try for its settings, and how to judge them."""

    make_recipes: RecipeMaker
    fixed: dict[str, object]  # the settings that every trial has
    space: Space
    trials: int
    score: str  # one of `SCORES`

    @classmethod
    def of(
        cls,
        make_recipes: RecipeMaker,
        settings: Mapping[str, object] | None,
        search: Space | str | None,
        trials: int,
        score: str,
    ) -> "Search":
        """Check the arguments of `windahead.tune`, which describes them, and each value that is to be tried."""
        recipe, *others = make_recipes(settings)
        fixed = dict(settings or {})
        is_wrong = {"model": bool(others), "trials": trials < 1, "score": score not in SCORES}
        for argument, wrong in is_wrong.items():
            if wrong:
                raise InputError(
                    f"tune takes one model, at least one trial, and a {typed('score')} from {', '.join(SCORES)}.",
                    argument=typed(argument),
                )

        space = _space(recipe, search, fixed)
        for key, values in space.items():
            for value in values:
                make_recipes(fixed | {key: value})  # raises if the model does not take it
        combinations = math.prod(len(values) for values in space.values())
        return cls(make_recipes, fixed, space, min(trials, combinations), score)

    @property
    def labels(self) -> Space:
        """The space as a study holds it, with text for any value that JSON cannot hold."""
        return {key: [as_json(value) for value in values] for key, values in self.space.items()}

    def recipe(self, labels: Mapping[str, object]) -> Recipe:
        """The model with the fixed settings, and with the values whose labels a trial chose."""
        chosen = {key: self.space[key][self.labels[key].index(label)] for key, label in labels.items()}
        (recipe,) = self.make_recipes({**self.fixed, **chosen})
        return recipe


def _without_repeats(key: str, values: Sequence[object]) -> list[object]:
    argument = typed("search")
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(
            f"{argument}: give {key} a list of values, like [{values!r}].", argument=argument, value=values
        )
    if key == "estimator":
        message = f"{argument}: search a regressor's parameters by names like estimator__alpha, or backtest several."
        raise InputError(message, argument=argument, value=key)
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    return list({as_json(value): value for value in plain}.values())


def _space(recipe: Recipe, search: Space | str | None, fixed: Mapping[str, object]) -> Space:
    """The user's values without repeats, or those of the model's own spaces for the settings that are not fixed."""
    if isinstance(search, Mapping):
        space = {key.replace("-", "_"): _without_repeats(key, values) for key, values in search.items()}
    else:
        own_space = {}
        if search is None:
            own_space = recipe.settings.search
        elif search == "paper":
            own_space = recipe.settings.paper_search
        space = {key: values for key, values in own_space.items() if key not in fixed}
    if not space or not all(space.values()):
        offer = ", ".join(type(recipe.settings).model_fields) or "none"
        example = typed("search", "KEY=A,B,C") if flags_in_use() else "search={'KEY': [A, B, C]}"
        raise InputError(
            f"There is nothing to search for {recipe.name}. Give {example}; its settings: {offer}.",
            argument=typed("search"),
            value=search,
        )
    return space
