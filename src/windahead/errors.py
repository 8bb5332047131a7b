"""The one error that users' input can cause."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

Checked = TypeVar("Checked", bound="BaseModel")


class InputError(ValueError):
    """A file, option or setting is wrong. The message says where, and what to do next."""


class Unsettled(InputError):
    """A file can be read in two ways, and the setting `key` must say which."""

    def __init__(self, key: str, cause: str, remedy: str):
        super().__init__(f"{cause} {remedy}")
        self.key, self.cause = key, cause


def choices(wrong: str, right: Iterable[str]) -> str:
    """A sentence that offers the valid names, the closest first."""
    names = list(right)
    close = get_close_matches(wrong.lower(), names, n=1)
    return (f"Did you mean '{close[0]}'? " if close else "") + f"Choose from: {', '.join(names) or 'none'}."


def some(names: Iterable[str], most: int = 5) -> str:
    """A list of names, cut short."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def validated(kind: type[Checked], values: Mapping[str, Any], where: str) -> Checked:
    """Settings checked by Pydantic, whose first complaint becomes an InputError."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            raise InputError(f"{where}: unknown key '{key}'. {choices(key, kind.model_fields)}") from None
        reason = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{where}: {key} = {first['input']!r} is not valid. {reason}.") from None
