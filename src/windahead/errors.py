"""The errors that windahead raises on purpose, and the words that their messages share."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from os import PathLike
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

Checked = TypeVar("Checked", bound="BaseModel")


class WindaheadError(Exception):
    """The base of all windahead's errors. Each message gives the cause and the next step."""


class InputError(WindaheadError, ValueError):
    """A file, an argument or a setting is wrong.

    A field is None where it does not apply.

    Attributes:
        file: The path of the file at fault.
        row: The row at fault, numbered as the message numbers it.
        column: The name of the column at fault.
        value: The first bad value.
        argument: The argument at fault, as its caller typed it: `start` in Python, and `--from` in a command.
    """

    def __init__(
        self,
        message: str,
        *,
        file: str | PathLike[str] | None = None,
        row: int | None = None,
        column: str | None = None,
        value: object = None,
        argument: str | None = None,
    ):
        super().__init__(message)
        self.file = None if file is None else str(file)
        self.row = row
        self.column = column
        self.value = value
        self.argument = argument


class NetworkError(WindaheadError):
    """Another machine, such as a weather provider or a Ray cluster, could not be reached or failed. Try again later."""


class TrainingError(WindaheadError):
    """Training failed although its input was in order, as when a network diverges."""


class ModelError(WindaheadError):
    """A model or a feature of your own failed, or returned something that the protocol does not allow."""


class Unsettled(InputError):
    """A file can be read in two ways, and the setting `key` must say which."""

    def __init__(self, key: str, cause: str, remedy: str):
        super().__init__(f"{cause} {remedy}")
        self.key, self.cause, self.remedy = key, cause, remedy

    def __reduce__(self) -> tuple[object, ...]:
        """So that it can come back from another process. By default an error is rebuilt from its message alone."""
        return type(self), (self.key, self.cause, self.remedy), self.__dict__


_flags: Mapping[str, str] | None = None  # while a command runs, its flags by their names in Python


@contextmanager
def typed_as_flags(flags: Mapping[str, str] | None) -> Iterator[None]:
    """Within the block, messages name arguments as a command's flags. This holds for all threads of the process.

    `flags` needs only those that differ from their name in Python by more than dashes. None keeps Python's names.
    """
    global _flags
    before, _flags = _flags, flags
    try:
        yield
    finally:
        _flags = before


def flags_in_use() -> Mapping[str, str] | None:
    """What another process needs for `typed_as_flags`, to word its messages as this one does."""
    return _flags


def typed(name: str, value: object = None) -> str:
    """An argument as the caller would type it.

    `typed("start")` is `start` in Python and `--from` in a command. With a value, `typed("unit", "kW")` is
    `unit='kW'` or `--unit kW`, and `typed("replay", True)` is `replay=True` or `--replay`.
    """
    if _flags is None:
        return name if value is None else f"{name}={value!r}"
    flag = _flags.get(name, f"--{name.replace('_', '-')}")
    return flag if value is None or value is True else f"{flag} {value}"


def bad_argument(argument: str, value: object, problem: str) -> InputError:
    """The error for one wrong argument, like "--seed: '-1' is out of range. ...". `argument` comes from `typed`."""
    shown = f"{value:g}" if isinstance(value, float) else value if isinstance(value, int) else f"'{value}'"
    return InputError(f"{argument}: {shown} {problem}", argument=argument, value=value)


def choices(wrong: str, right: Iterable[str]) -> str:
    """A sentence that offers the valid names, the closest first."""
    names = list(right)
    closest = get_close_matches(wrong.lower(), names, n=1)
    guess = f"Did you mean '{closest[0]}'? " if closest else ""
    return f"{guess}Choose from: {', '.join(names) or 'none'}."


def some(names: Iterable[str], most: int = 5) -> str:
    """A list of names, cut short."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def validated(kind: type[Checked], values: Mapping[str, object], where: str) -> Checked:
    """Settings checked by Pydantic, whose first complaint becomes an InputError."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            raise InputError(f"{where}: unknown key '{key}'. {choices(key, kind.model_fields)}", argument=key) from None
        if first["type"] == "missing":
            raise InputError(f"{where}: {key} has no default. Give it a value.", argument=key) from None
        reason = first["msg"].removeprefix("Value error, ").rstrip(".")
        message = f"{where}: {key} = {first['input']!r} is not valid. {reason}."
        raise InputError(message, argument=key, value=first["input"]) from None
