"""The settings of a user's class, which are the parameters of its constructor."""

import inspect
from typing import Annotated, Any, ClassVar

from pydantic import Field, PlainSerializer, create_model

from windahead.errors import InputError
from windahead.models.base import Settings
from windahead.models.protocol import Model
from windahead.own_code import blamed

# Text from a command or a search becomes the type that a parameter is annotated with, or else that of its default.
_BY_ANNOTATION: dict[str, Any] = {"bool": bool, "int": int, "float": float, "str": str}
_BY_DEFAULT: dict[type, Any] = {bool: bool, int: int | float, float: float, str: str}
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def _as_json(value: object) -> object:
    return value if value is None or isinstance(value, bool | int | float | str) else repr(value)


class OwnSettings(Settings):
    """`settings_type_of` makes a subclass of this for each class or instance."""

    given: ClassVar[Any]  # the class or the instance

    def build(self) -> Model:
        """An untrained model with these settings. An instance whose settings are unchanged is used as it is."""
        given = type(self).given
        is_class = isinstance(given, type)
        if not is_class and not self.model_fields_set:
            return given
        kind = given if is_class else type(given)
        fields = type(self).model_fields
        unknown = [name for name in fields if name not in self.model_fields_set and not hasattr(given, name)]
        if unknown and not is_class:
            raise InputError(
                f"The settings of this {kind.__name__} cannot be changed, since it has no attribute {unknown[0]}. "
                "Give the class itself, or keep each parameter in an attribute of the same name."
            )
        passed = self.model_fields_set if is_class else fields
        with blamed(f"{kind.__name__}(...)"):
            return kind(**{name: getattr(self, name) for name in passed})


def settings_type_of(given: Model | type[Model]) -> type[OwnSettings]:
    is_class = isinstance(given, type)
    kind = given if isinstance(given, type) else type(given)
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(kind).parameters.items():
        if parameter.kind not in _NAMED:
            continue
        if name.startswith("_") or hasattr(OwnSettings, name) or name == "given":
            raise InputError(f"{kind.__name__} has a parameter '{name}', which cannot be a setting. Rename it.")
        default = ... if parameter.default is parameter.empty else parameter.default
        if not is_class:
            default = getattr(given, name, None if default is ... else default)
        fields[name] = (_type_of(parameter), Field(default, description=f"a parameter of {kind.__name__}"))
    settings_type = create_model(f"{kind.__name__}Settings", __base__=OwnSettings, **fields)
    settings_type.given = given
    settings_type.search = dict(getattr(given, "search", {}))
    return settings_type


def _type_of(parameter: inspect.Parameter) -> Any:
    annotation = getattr(parameter.annotation, "__name__", parameter.annotation)
    plain = _BY_ANNOTATION.get(str(annotation)) or _BY_DEFAULT.get(type(parameter.default), Any)
    return Annotated[plain, PlainSerializer(_as_json)]
