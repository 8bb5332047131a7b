"""Every model by name. A model's module is imported when it is first used."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from windahead.errors import InputError, choices, validated
from windahead.models.base import FittedModel, Settings

ModelLike = Any
DEFAULT = "fleetnet"
MODELS = {
    "fleetnet": "fleetnet.model.FleetNet",
    "persistence": "persistence.Persistence",
    "climatology": "climatology.Climatology",
    "power-curve": "power_curve.PowerCurve",
    "lightgbm": "boosted.Boosted",
    "stan": "papers.stan.Stan",
    "lstm": "papers.recurrent.Lstm",
    "bilstm": "papers.recurrent.BiLstm",
    "lstm-autoencoder": "papers.recurrent.LstmAutoencoder",
    "tcn": "papers.tcn.Tcn",
    "dnn": "papers.dnn.Dnn",
    "informer": "papers.informer.Informer",
    "msin": "papers.msin.Msin",
}
REGRESSOR = "regressor"  # a user's scikit-learn estimator, which only Python can bring


LEVELS = ("farm", "cluster", "total")
_SAVED = MODELS | {REGRESSOR: "regressor.Regressor", "pooled": "pooled.Pooled"}


def model_class(kind: str) -> type[FittedModel]:
    module, name = _SAVED[kind].rsplit(".", 1)
    return getattr(import_module(f"windahead.models.{module}"), name)


def _tagged(model: FittedModel) -> dict[str, Any]:
    kind = next(kind for kind, path in _SAVED.items() if path.endswith(f".{type(model).__name__}"))
    return {"kind": kind, "fields": model.model_dump()}


def _untagged(value: Any, info: ValidationInfo) -> FittedModel:
    if isinstance(value, FittedModel):
        return value
    return model_class(value["kind"]).model_validate(value["fields"], context=info.context)


AnyModel = Annotated[FittedModel, PlainValidator(_untagged), PlainSerializer(_tagged)]  # saved under its name here


@dataclass(frozen=True)
class Recipe:
    """A model to train: the name in results, the registry's entry, its settings, and the level at which to fit it."""

    name: str
    kind: str
    settings: Settings
    level: str

    @property
    def starts_warm(self) -> bool:
        """Whether a refit can go on from an earlier model."""
        return self.level == "farm" and model_class(self.kind).starts_warm

    @property
    def is_built_in(self) -> bool:
        """Whether the recipe's text says all that there is to know, with no code of the user's behind it."""
        return self.kind != REGRESSOR


def recipes(models: Any, preset: str | None = None, settings: Mapping[str, Any] | None = None) -> list[Recipe]:
    """Recipes for a name, names with commas, a regressor, a list of those, or a mapping from labels to those.

    A preset or a setting goes to every model that has it, and `lightgbm.rounds` to that model alone.
    """
    chosen = {label: _parse(model) for label, model in _labelled(models).items()}
    types = {name: model_class(kind).settings_type for name, (kind, _, _) in chosen.items()}
    presets = sorted({name for kind in types.values() for name in kind.presets})
    if preset is not None and preset not in presets:
        raise InputError(f"There is no preset '{preset}' for {', '.join(chosen)}. {choices(preset, presets)}")
    values = {name: {**types[name].presets.get(preset or "", {}), **given} for name, (_, _, given) in chosen.items()}
    for key, value in sorted((settings or {}).items(), key=lambda item: "." in item[0]):
        owner, _, field = key.replace("-", "_").rpartition(".")
        owners = [name for name in chosen if owner in ("", name.replace("-", "_"))]
        owners = owners or [name for name in chosen if owner == chosen[name][0].replace("-", "_")]
        if not (takers := [name for name in owners if field in types[name].model_fields]):
            fields = sorted({field for kind in types.values() for field in kind.model_fields})
            raise InputError(f"There is no setting '{key}' for {', '.join(chosen)}. {choices(key, fields)}")
        for name in takers:
            values[name][field] = value
    return [
        Recipe(name, kind, validated(types[name], values[name], name), level)
        for name, (kind, level, _) in chosen.items()
    ]


def _labelled(models: Any) -> Mapping[str, Any]:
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
    return models


def _parse(model: Any) -> tuple[str, str, dict[str, Any]]:
    """The registry's entry, the level, and the settings that the model itself implies."""
    if hasattr(model, "fit") and hasattr(model, "get_params"):
        return REGRESSOR, "farm", {"estimator": model}
    name, at, level = str(model).strip().lower().replace("_", "-").partition("@")
    if name not in MODELS:
        raise InputError(f"There is no model '{name}'. {choices(name, MODELS)}")
    if at and level not in LEVELS:
        raise InputError(f"There is no level '{level}' in '{model}'. {choices(level, LEVELS)}")
    return name, level or "farm", {}
