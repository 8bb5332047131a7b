"""What a search over a model's settings is to try."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from windahead.errors import InputError, flags_in_use, typed
from windahead.models.recipes import Recipe

SCORES = ("farm_rmse", "farm_pinball", "total_rmse", "total_pinball")
Space = Mapping[str, Sequence[object]]  # the values to try for each setting
RecipeMaker = Callable[[Mapping[str, object]], list[Recipe]]  # from settings to the user's models with those settings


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
        fixed = dict(settings or {})
        recipe, *others = make_recipes(fixed)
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

    def recipe(self, chosen: Mapping[str, object]) -> Recipe:
        """The model with the fixed settings and those that a trial chose."""
        (recipe,) = self.make_recipes({**self.fixed, **chosen})
        return recipe


def _space(recipe: Recipe, search: Space | str | None, fixed: Mapping[str, object]) -> Space:
    """The user's values without repeats, or those of the model's own spaces for the settings that are not fixed."""
    if isinstance(search, Mapping):
        space = {key.replace("-", "_"): list(dict.fromkeys(values)) for key, values in search.items()}
    else:
        own_spaces = {None: recipe.settings.search, "paper": recipe.settings.paper_search}
        space = {key: values for key, values in own_spaces.get(search, {}).items() if key not in fixed}
    if not space or not all(space.values()):
        offer = ", ".join(type(recipe.settings).model_fields) or "none"
        example = typed("search", "KEY=A,B,C") if flags_in_use() else "search={'KEY': [A, B, C]}"
        raise InputError(
            f"There is nothing to search for {recipe.name}. Give {example}; its settings: {offer}.",
            argument=typed("search"),
            value=search,
        )
    return space
