"""The table of models that users are shown."""

import polars as pl

from windahead.errors import WindaheadError
from windahead.models.base import Settings
from windahead.models.recipes import choice_of, model_names
from windahead.progress import log


def model_table() -> pl.DataFrame:
    """An installed model that fails to import is named in the log, and does not keep the others from being listed."""
    rows = []
    for name in model_names():
        try:
            choice = choice_of(name)
        except WindaheadError as error:
            log.warning(str(error))
            continue
        settings_type = choice.settings_type
        rows.append(
            {
                "model": name,
                "about": choice.about,
                "settings": _settings(settings_type),
                "presets": _presets(settings_type),
            }
        )
    return pl.DataFrame(rows)


def _settings(settings_type: type[Settings]) -> list[dict[str, str | None]]:
    rows = []
    for name, field in settings_type.model_fields.items():
        default = "" if field.is_required() else str(field.default)
        rows.append({"name": name, "default": default, "meaning": field.description})
    return rows


def _presets(settings_type: type[Settings]) -> list[str]:
    """Those that change something, like "fast: steps=600 blend=0"."""
    presets = []
    for name, values in settings_type.presets.items():
        if values:
            pairs = " ".join(f"{key}={value}" for key, value in values.items())
            presets.append(f"{name}: {pairs}")
    return presets
