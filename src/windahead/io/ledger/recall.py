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


def options_to_save(export: Export) -> SavedOptions:
    options = export.options.model_copy(update=export.learnt).lasting()
    name, folder = _names(export.path)
    return SavedOptions(
        headings=layout_of(export.cells.headings), name=name, folder=folder, options=options, called=export.called
    )


def _names(path: Path) -> tuple[str, str]:
    """Of a file and its folder, without dates. A folder that is named only by a date goes by the one above."""
    folders = (plain_name(folder.name) for folder in path.resolve().parents)
    return plain_name(path.stem), next(filter(None, folders), "")


def recall_by_name(saved_options: list[SavedOptions], path: Path) -> dict[str, Any]:
    """What must be known before the headings can be read: the encoding, and whether the table has dates."""
    name, _ = _names(path)
    options = next((saved.options for saved in reversed(saved_options) if saved.name == name), {})
    return {key: options[key] for key in ("encoding", "table") if key in options}


def recall(
    saved_options: list[SavedOptions], headings: list[str], path: Path, given: Options, fleet: Destination
) -> Recalled:
    """The newest options for this layout and farm; or, if the farm is not sure, those that all farms agree on."""
    alike = [saved for saved in saved_options if saved.headings == layout_of(headings)]
    if "table" in given.model_fields_set:
        alike = [saved for saved in alike if saved.options.get("table", "measurements") == given.table]
    if not alike:
        return Recalled({})

    def key_of(farm: str | None) -> str | None:
        return farm and name_key(fleet.farm(farm) or farm)

    def farm_of(saved: SavedOptions) -> str | None:
        return key_of(saved.options.get("farm"))

    farm = given.farm or _farm_of_file(alike, path, fleet)
    own = [saved for saved in alike if farm_of(saved) == key_of(farm)]
    name, _ = _names(path)
    same_name = [saved for saved in own if saved.name == name]
    if same_name:
        return Recalled(same_name[-1].options, same_name[-1].called)
    if own:
        return Recalled(_for_another_file(own[-1].options), own[-1].called)

    newest = {farm_of(saved): saved.options for saved in alike}.values()
    agreed = {}
    for key, value in alike[-1].options.items():
        if key not in _OF_ONE_FARM and all(options.get(key) == value for options in newest):
            agreed[key] = value
    if farm:
        agreed["farm"] = farm
    return Recalled(agreed)


def _for_another_file(options: dict[str, Any]) -> dict[str, Any]:
    """A file of another name than the one turbine's is another turbine's, and must not pass for the whole farm's."""
    if "turbine" not in options:
        return options
    others = {key: value for key, value in options.items() if key != "turbine"}
    return others | {"files": "turbines"}


def _farm_of_file(alike: list[SavedOptions], path: Path, fleet: Destination) -> str | None:
    """Which farm a file is for, where earlier ones of its layout needed to be told. None unless that is sure."""
    with_farm = [saved for saved in alike if "farm" in saved.options]
    if not with_farm:
        return None
    name, folder = _names(path)

    def only_farm(saved_options: list[SavedOptions]) -> str | None:
        farms = {fleet.farm(saved.options["farm"]) or saved.options["farm"] for saved in saved_options}
        return farms.pop() if len(farms) == 1 else None

    in_folder = [saved for saved in with_farm if saved.folder in (folder, None)]
    farm = only_farm([saved for saved in in_folder if saved.name == name])
    if farm:
        return farm
    farm = fleet.farm(name) or fleet.farm(folder)
    if farm:
        return farm
    of_turbines = [saved for saved in in_folder if saved.options.get("files") == "turbines"]
    farm = only_farm(of_turbines)
    if farm:
        return farm  # a new name there is asked about as a turbine's

    # In a fleet of one farm, any file is that farm's, unless files have so far been named after it and this is not.
    farm = only_farm(with_farm)
    if farm is None or len(fleet.farms) > 1:
        return None
    was_named = all(_mentions(f"{saved.name} {saved.folder}", farm) for saved in with_farm)
    return farm if not was_named or _mentions(f"{name} {folder}", farm) else None


def _mentions(text: str, farm: str) -> bool:
    """As whole words: Churchill does not mention Hill."""
    words, own = (" ".join(re.findall(r"[^\W_]+", name_key(part))) for part in (text, farm))
    return f" {own} " in f" {words} "
