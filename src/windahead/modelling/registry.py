"""Every model by name. A model's module is imported when it is first used."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from windahead.errors import InputError, choices, validated
from windahead.modelling.protocol import Model, Settings

DEFAULT = "fleetnet"
MODELS = {
    "fleetnet": "fleetnet.FleetNet",
    "persistence": "persistence.Persistence",
    "climatology": "climatology.Climatology",
    "power-curve": "power_curve.PowerCurve",
    "lightgbm": "boosted.Boosted",
}
REGRESSOR = "regressor"  # a user's scikit-learn estimator, which only Python can bring


def model_class(kind: str) -> type[Model]:
    module, name = (MODELS | {REGRESSOR: "regressor.Regressor"})[kind].split(".")
    return getattr(import_module(f"windahead.modelling.models.{module}"), name)


@dataclass(frozen=True)
class Recipe:
    """A model to train: the name in results, the registry's entry, and its settings."""

    name: str
    kind: str
    settings: Settings


def recipes(models: Any, preset: str | None = None, settings: Mapping[str, Any] | None = None) -> list[Recipe]:
    """Recipes for a name, names with commas, a regressor, a list of those, or a mapping from labels to those.

    A preset or a setting goes to every model that has it, and `lightgbm.rounds` to that model alone.
    """
    chosen = _chosen(models)
    types = {name: model_class(kind).settings_type for name, (kind, _) in chosen.items()}
    presets = sorted({name for kind in types.values() for name in kind.presets})
    if preset is not None and preset not in presets:
        raise InputError(f"There is no preset '{preset}' for {', '.join(chosen)}. {choices(preset, presets)}")
    values = {name: {**types[name].presets.get(preset or "", {}), **given} for name, (_, given) in chosen.items()}
    for key, value in sorted((settings or {}).items(), key=lambda item: "." in item[0]):
        owner, _, field = key.replace("-", "_").rpartition(".")
        owners = [name for name in chosen if owner in ("", name.replace("-", "_"), chosen[name][0].replace("-", "_"))]
        if not (takers := [name for name in owners if field in types[name].model_fields]):
            fields = sorted({field for kind in types.values() for field in kind.model_fields})
            raise InputError(f"There is no setting '{key}' for {', '.join(chosen)}. {choices(key, fields)}")
        for name in takers:
            values[name][field] = value
    return [Recipe(name, kind, validated(types[name], values[name], name)) for name, (kind, _) in chosen.items()]


def _chosen(models: Any) -> dict[str, tuple[str, dict[str, Any]]]:
    if isinstance(models, str):
        models = [name for name in models.split(",") if name.strip()]
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        labels = [model.strip().lower() if isinstance(model, str) else type(model).__name__ for model in listed]
        if len(set(labels)) < len(labels):
            raise InputError(f"A model is given twice in {', '.join(labels)}. Give each once, or under its own label.")
        models = dict(zip(labels, listed, strict=True))
    if not models:
        raise InputError(f"No model is given. {choices('', MODELS)}")
    return {label: _kind(model) for label, model in models.items()}


def _kind(model: Any) -> tuple[str, dict[str, Any]]:
    if hasattr(model, "fit") and hasattr(model, "get_params"):
        return REGRESSOR, {"estimator": model}
    name = str(model).strip().lower().replace("_", "-")
    if name not in MODELS:
        raise InputError(f"There is no model '{model}'. {choices(name, MODELS)}")
    return name, {}
