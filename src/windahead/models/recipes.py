"""From what a user asks for (names, objects, a preset and settings) to recipes for training."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from windahead import own_code
from windahead.errors import InputError, bad_argument, choices, typed, validated
from windahead.features.own import FeatureFunction, FeaturesLike, functions_of
from windahead.models.base import Settings
from windahead.models.own_settings import PLAIN, OwnSettings, settings_type_of
from windahead.models.protocol import Model
from windahead.models.registry import MODELS, OWN, REGRESSOR, model_class
from windahead.own_code import Code
from windahead.stored import Stored

REFERENCE = "persistence"  # a backtest always scores it, since skill is measured against it
LEVELS = ("farm", "cluster", "total")  # at which a model can be fitted


class SklearnRegressor(Protocol):
    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


OneModel = str | Model | type[Model] | SklearnRegressor
ModelLike = OneModel | Sequence[OneModel] | Mapping[str, OneModel]
Values = Mapping[str, object] | None  # settings by name


@dataclass(frozen=True)
class Recipe:
    """A model to train."""

    name: str  # in results
    kind: str  # in the registry
    settings: Settings
    level: str = "farm"
    features: tuple[FeatureFunction, ...] = ()  # the user's own
    skip: tuple[str, ...] = ()  # the steps after the model that are switched off

    @property
    def starts_warm(self) -> bool:
        """Whether a refit can go on from an earlier model."""
        return self.level == "farm" and model_class(self.kind).starts_warm

    @property
    def is_built_in(self) -> bool:
        """Whether the recipe's text says all that there is to know, with no code of the user's behind it."""
        return self.kind in MODELS and not self.features

    @property
    def own_code(self) -> list[Code]:
        """The user's class, if the model is one, and the user's features."""
        if not isinstance(self.settings, OwnSettings):
            return list(self.features)
        given = type(self.settings).given
        return [given if isinstance(given, type) else type(given), *self.features]

    @property
    def chosen_settings(self) -> dict[str, object]:
        """As JSON, those that were asked for. An instance's plain parameters count as asked for."""
        chosen = self.settings.model_fields_set - {"estimator"}
        if isinstance(self.settings, OwnSettings) and not isinstance(type(self.settings).given, type):
            chosen |= {name for name, value in self.settings if isinstance(value, (*PLAIN, tuple, list))}
        return self.settings.model_dump(mode="json", include=chosen)


class Choice(NamedTuple):
    """One model as it was asked for, before it has settings."""

    kind: str
    level: str
    settings_type: type[Settings]
    implied: dict[str, object]  # the settings that the model itself brings
    about: str


def recipes(
    models: ModelLike,
    preset: str | None = None,
    settings: Values = None,
    features: FeaturesLike = None,
    skip: tuple[str, ...] = (),
) -> list[Recipe]:
    """Recipes for a name, names with commas, an object, a list of those, or a mapping from labels to those.

    A preset, a setting or a feature goes to every model that takes it, and `lightgbm.rounds` to that model alone.
    """
    if not isinstance(settings, Mapping | None):
        raise bad_argument(typed("settings"), settings, "is not a mapping. Write it like {'steps': 500}.")
    chosen = {label: _choice_under(label, model) for label, model in _labelled(models).items()}
    values = _from_preset(chosen, preset)
    for key, value in sorted((settings or {}).items(), key=lambda item: "." in item[0]):  # a model's own come last
        field, labels = _takers(key, chosen)
        for label in labels:
            values[label][field] = value
    functions = functions_of(features)
    readers = [label for label, choice in chosen.items() if model_class(choice.kind).reads_features]
    if functions and not readers:
        argument = typed("features")
        raise InputError(
            f"{argument}: {', '.join(chosen)} cannot read them. fleetnet, lightgbm and your own models can.",
            argument=argument,
        )
    return [
        Recipe(
            name=label,
            kind=choice.kind,
            settings=validated(choice.settings_type, values[label], label),
            level=choice.level,
            features=functions if label in readers else (),
            skip=skip,
        )
        for label, choice in chosen.items()
    ]


def model_names() -> list[str]:
    """The built-in models, and then those that are installed under the entry point."""
    return list(dict.fromkeys([*MODELS, *map(_plain, own_code.installed(own_code.MODELS))]))


def _choice_under(label: str, model: object) -> Choice:
    """An object has no name to put a level after, so its label may have one, as in {"mine@total": Mine}."""
    choice = choice_of(model)
    if label == REFERENCE and choice.kind != REFERENCE:
        raise bad_argument(typed("model"), label, "is the label of the baseline. Give your model another.")
    level = label.rpartition("@")[2]
    if "@" in label and level in LEVELS and not isinstance(model, str):
        return choice._replace(level=level)
    return choice


def choice_of(model: object) -> Choice:
    if isinstance(model, str):
        return _by_name(model)
    name = _label(model)
    if isinstance(model, Stored):
        message = f"{typed('model')}: this model is trained already. Give its name or its class, to train it afresh."
        raise InputError(message, argument=typed("model"))
    if not (callable(getattr(model, "fit", None)) and callable(getattr(model, "predict", None))):
        argument = typed("model")
        raise InputError(
            f"{argument}: {name} is not a model. Give a name, a scikit-learn regressor, or a class with the methods "
            "fit and predict of windahead.Model.",
            argument=argument,
        )
    about = (inspect.getdoc(model) or name).splitlines()[0]
    if _is_regressor(model):
        estimator = model() if isinstance(model, type) else model
        from windahead.models.regressor import settings_type_for  # scikit-learn is slow to import

        return Choice(REGRESSOR, "farm", settings_type_for(estimator), {"estimator": estimator}, about)
    return Choice(OWN, "farm", settings_type_of(model), {}, about)  # type: ignore[arg-type]


def _is_regressor(model: Any) -> bool:
    """A regressor's `fit` takes X and y, where that of windahead.Model takes one history."""
    parameters = [name for name in inspect.signature(model.fit).parameters if name != "self"]
    return hasattr(model, "get_params") and len(parameters) > 1


def _by_name(text: str) -> Choice:
    name, at, level = _plain(text).partition("@")
    argument = typed("model")
    if name not in MODELS and name not in model_names():
        raise InputError(f"There is no model '{name}'. {choices(name, model_names())}", argument=argument, value=text)
    if at and level not in LEVELS:
        message = f"There is no level '{level}' in '{text}'. {choices(level, LEVELS)}"
        raise InputError(message, argument=argument, value=text)
    if name in MODELS:
        kind = model_class(name)
        return Choice(name, level or "farm", kind.settings_type, {}, str(kind.__doc__).splitlines()[0])
    entries = {_plain(key): entry for key, entry in own_code.installed(own_code.MODELS).items()}
    return choice_of(own_code.load(entries[name]))._replace(level=level or "farm")


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _label(model: object) -> str:
    if isinstance(model, str):
        return model.strip().lower()
    return model.__name__ if isinstance(model, type) else type(model).__name__


def _labelled(models: ModelLike) -> Mapping[str, object]:
    argument = typed("model")
    if isinstance(models, str):
        models = [name for name in models.split(",") if name.strip()]
    if not isinstance(models, Mapping):
        listed = list(models) if isinstance(models, list | tuple) else [models]
        labels = [_label(model) for model in listed]
        if len(set(labels)) < len(labels):
            message = f"A model is given twice in {', '.join(labels)}. Give each once, or under its own label."
            raise InputError(message, argument=argument)
        models = dict(zip(labels, listed, strict=True))  # type: ignore[arg-type]
    if not models:
        raise InputError(f"No model is given. {choices('', model_names())}", argument=argument)
    return models


def _from_preset(chosen: dict[str, Choice], preset: str | None) -> dict[str, dict[str, object]]:
    presets = sorted({name for choice in chosen.values() for name in choice.settings_type.presets})
    if preset is not None and preset not in presets:
        message = f"There is no preset '{preset}' for {', '.join(chosen)}. {choices(preset, presets)}"
        raise InputError(message, argument=typed("preset"), value=preset)
    return {
        label: choice.settings_type.presets.get(preset or "", {}) | choice.implied for label, choice in chosen.items()
    }


def _takers(key: str, chosen: dict[str, Choice]) -> tuple[str, list[str]]:
    """The field that a setting's key names, and the labels of the models that it goes to."""
    owner, _, field = key.rpartition(".")
    field = field.replace("-", "_")
    by_label = [label for label in chosen if not owner or _plain(owner) == _plain(label)]
    by_kind = [label for label, choice in chosen.items() if _plain(owner) == choice.kind]
    labels = [label for label in by_label or by_kind if field in chosen[label].settings_type.model_fields]
    if not labels:
        fields = sorted({name for choice in chosen.values() for name in choice.settings_type.model_fields})
        message = f"There is no setting '{key}' for {', '.join(chosen)}. {choices(key, fields)}"
        raise InputError(message, argument=typed("settings"), value=key)
    return field, labels
