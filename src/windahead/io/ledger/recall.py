"""The options that earlier files of the same layout were read with."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from windahead.io.exports.export import Destination, Export, plain_name
from windahead.io.exports.options import Options
from windahead.io.ledger.entries import SavedOptions
from windahead.io.tables import name_key

_OF_ONE_FARM = ("farm", "turbine", "where")  # these are recalled only when it is sure that the farm is the same


class Recalled(NamedTuple):
    options: dict[str, Any]
    called: str | None = None


def layout_of(headings: list[str]) -> list[str]:
    return [" ".join(heading.casefold().split()) for heading in headings if heading.strip()]


def recipe_of(export: Export) -> SavedOptions:
    options = export.options.model_copy(update=export.learnt).lasting()
    name, folder = _names(export.path)
    return SavedOptions(
        headings=layout_of(export.cells.headings), name=name, folder=folder, options=options, called=export.called
    )


def _names(path: Path) -> tuple[str, str]:
    """Of a file and its folder, without dates. A folder that is named only by a date goes by the one above."""
    folders = (plain_name(folder.name) for folder in path.resolve().parents)
    return plain_name(path.stem), next(filter(None, folders), "")


def recall_by_name(recipes: list[SavedOptions], path: Path) -> dict[str, Any]:
    """What must be known before the headings can be read: the encoding, and whether the table has dates."""
    name, _ = _names(path)
    options = next((recipe.options for recipe in reversed(recipes) if recipe.name == name), {})
    return {key: options[key] for key in ("encoding", "table") if key in options}


def recall(
    recipes: list[SavedOptions], headings: list[str], path: Path, given: Options, fleet: Destination
) -> Recalled:
    """The newest options for this layout and farm; or, if the farm is not sure, those that all farms agree on."""
    alike = [recipe for recipe in recipes if recipe.headings == layout_of(headings)]
    if "table" in given.model_fields_set:
        alike = [recipe for recipe in alike if recipe.options.get("table", "measurements") == given.table]
    if not alike:
        return Recalled({})

    def farm_of(recipe: SavedOptions) -> str | None:
        farm = recipe.options.get("farm")
        return farm and name_key(fleet.farm(farm) or farm)

    farm = given.farm or _farm_of_file(alike, path, fleet)
    own = [recipe for recipe in alike if farm_of(recipe) == (farm and name_key(fleet.farm(farm) or farm))]
    name, _ = _names(path)
    if same_name := [recipe for recipe in own if recipe.name == name]:
        return Recalled(same_name[-1].options, same_name[-1].called)
    if own:
        return Recalled(
            {key: value for key, value in own[-1].options.items() if key != "turbine"} | _ask_again(own[-1]),
            own[-1].called,
        )

    newest = {farm_of(recipe): recipe.options for recipe in alike}.values()
    agreed = {
        key: value for key, value in alike[-1].options.items() if all(options.get(key) == value for options in newest)
    }
    agreed = {key: value for key, value in agreed.items() if key not in _OF_ONE_FARM}
    return Recalled(agreed | ({"farm": farm} if farm else {}))


def _ask_again(recipe: SavedOptions) -> dict[str, str]:
    """A file of another name than the one turbine's is another turbine's, and must not pass for the whole farm's."""
    return {"files": "turbines"} if "turbine" in recipe.options else {}


def _farm_of_file(alike: list[SavedOptions], path: Path, fleet: Destination) -> str | None:
    """Which farm a file is for, where earlier ones of its layout needed to be told. None unless that is sure."""
    with_farm = [recipe for recipe in alike if "farm" in recipe.options]
    if not with_farm:
        return None
    name, folder = _names(path)

    def only_farm(recipes: list[SavedOptions]) -> str | None:
        farms = {fleet.farm(recipe.options["farm"]) or recipe.options["farm"] for recipe in recipes}
        return farms.pop() if len(farms) == 1 else None

    in_folder = [recipe for recipe in with_farm if recipe.folder in (folder, None)]
    if farm := only_farm([recipe for recipe in in_folder if recipe.name == name]):
        return farm
    if farm := fleet.farm(name) or fleet.farm(folder):
        return farm
    of_turbines = [recipe for recipe in in_folder if recipe.options.get("files") == "turbines"]
    if farm := only_farm(of_turbines):
        return farm  # a new name there is asked about as a turbine's

    # In a fleet of one farm, any file is that farm's, unless files have so far been named after it and this is not.
    farm = only_farm(with_farm)
    if farm is None or len(fleet.farms) > 1:
        return None
    was_named = all(_mentions(f"{recipe.name} {recipe.folder}", farm) for recipe in with_farm)
    return farm if not was_named or _mentions(f"{name} {folder}", farm) else None


def _mentions(text: str, farm: str) -> bool:
    """As whole words: Churchill does not mention Hill."""
    words, own = (" ".join(re.findall(r"[^\W_]+", name_key(part))) for part in (text, farm))
    return f" {own} " in f" {words} "
