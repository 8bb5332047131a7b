"""The settings of a user's class, which are the parameters of its constructor."""

import ast
import inspect
import re
import typing
from types import NoneType
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, PlainSerializer, create_model

from windahead.errors import InputError
from windahead.models.base import Settings
from windahead.models.protocol import Model
from windahead.own_code import blamed

PLAIN = (bool, int, float, str, NoneType)  # the types that JSON holds as they are
_BY_DEFAULT: dict[type, Any] = {bool: bool, int: int | float, float: float, str: str}
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_UNKNOWN = "not known"  # of an instance that does not keep a parameter under its name
_TEXT_OF_AN_OBJECT = re.compile(r"<.*>|[\w.]+\(.*\)", re.DOTALL)


def as_json(value: object) -> object:
    return value if isinstance(value, PLAIN) else repr(value)


def _from_text(value: object) -> object:
    """Text from a command or from `as_json` is read as Python, so that "0.9", "None" and "(1, 2)" are what they say."""
    if not isinstance(value, str):
        return value
    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError):
        if _TEXT_OF_AN_OBJECT.fullmatch(value):
            raise ValueError("It is the text of an object. Give the object itself in settings=") from None
        return value


AnyValue = Annotated[Any, BeforeValidator(_from_text), PlainSerializer(as_json)]


class OwnSettings(Settings):
    """`settings_type_of` makes a subclass of this for each class or instance."""

    given: ClassVar[Any]  # the class or the instance

    def build(self) -> Model:
        """An untrained model with these settings. An instance whose settings are unchanged is used as it is."""
        given = type(self).given
        changed = {name: getattr(self, name) for name in self.model_fields_set}
        if isinstance(given, type):
            return _made(given, changed)
        if not changed:
            return given
        return _made(type(given), _arguments_of(given, list(type(self).model_fields)) | changed)


def _made(kind: type, arguments: dict[str, object]) -> Model:
    with blamed(f"{kind.__name__}(...)"):
        return kind(**arguments)


def _arguments_of(instance: Model, names: list[str]) -> dict[str, object]:
    """What an instance was made with. That is known only if its constructor keeps each parameter as it is."""

    def refusal(name: str) -> InputError:
        return InputError(
            f"The settings of this {type(instance).__name__} cannot be changed, since it does not keep {name} as it "
            "was given. Give the class itself, or keep each parameter unchanged in an attribute of the same name."
        )

    for name in names:
        if not hasattr(instance, name):
            raise refusal(name)
    arguments = {name: getattr(instance, name) for name in names}
    again = _made(type(instance), arguments)
    for name, value in arguments.items():
        if repr(getattr(again, name)) != repr(value):
            raise refusal(name)
    return arguments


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
            default = getattr(given, name, _UNKNOWN)
        fields[name] = (_type_of(parameter), Field(default, description=f"a parameter of {kind.__name__}"))
    settings_type = create_model(f"{kind.__name__}Settings", __base__=OwnSettings, **fields)
    settings_type.given = given
    settings_type.search = dict(getattr(given, "search", {}))
    return settings_type


def _type_of(parameter: inspect.Parameter) -> Any:
    """A plain type that the parameter is annotated with, or else that of its default, or else any."""
    annotation = parameter.annotation
    if annotation in PLAIN:
        return Annotated[annotation, PlainSerializer(as_json)]
    if typing.get_args(annotation) == (str, NoneType):
        return annotation
    if annotation is parameter.empty and type(parameter.default) in _BY_DEFAULT:
        return Annotated[_BY_DEFAULT[type(parameter.default)], PlainSerializer(as_json)]
    if isinstance(parameter.default, str):
        return Annotated[Any, PlainSerializer(as_json)]
    return AnyValue
